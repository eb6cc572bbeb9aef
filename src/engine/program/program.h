/* Calling an engine's command-line program, such as `docker` or `kubectl`, and turning what it
 * prints on a failure into one of hutch's errors.
 *
 * Every function here finds the program's description in call->engine->program. The folder driver/
 * builds on this file to implement a whole engine for programs that have Docker's verbs. */
#pragma once

#include "base/pattern.h"
#include "base/process/subprocess.h"
#include "base/process/words.h"
#include "engine/engine.h"

/* An error message of the program that hutch recognises. */
struct hutch__known_error {
    struct hutch__pattern *pattern;
    /* HUTCH_ENOT_FOUND means a missing container, HUTCH_EIMAGE a missing image, and HUTCH_EIN_USE a
     * name that is taken or an image that is in use. */
    int code;
    const char *remedy; /* advice that is appended to the message; may be NULL */
};

/* A pattern for any text in which the extended regular expression occurs. Use it only outside
 * functions, where it has static storage. */
#define HUTCH_PATTERN_CONTAINING(expression)                                                       \
    (&(struct hutch__pattern){ .source = ".*(" expression ").*" })

struct hutch__image_operations;

struct hutch__engine_program {
    const char *name;           /* looked up on PATH, unless `containerBinary` overrides it */
    const char *install_remedy; /* advice for when the program is missing or too old */
    const char *timeout_remedy; /* a whole sentence, for when the program does not answer */
    /* The first row that matches wins. The table ends with a NULL pattern. */
    const struct hutch__known_error *known_errors;
    /* Optional: adds the flags that every command takes, after its verb. */
    void (*add_global_flags)(struct hutch__words *words, const struct hutch__spec *spec);
    /* Optional, for the driver: see driver/images.h. */
    const struct hutch__image_operations *images;
    /* True if the program keeps each container in a directory of its name, on a disk that may
     * ignore case, and does not notice when two names then collide. */
    bool names_are_host_files;
};

/* Adds the program's path, `verb` and the global flags to `words`. Here and below, `verb` is a
 * subcommand, perhaps with arguments, such as "rm --force". It is split at its spaces, so it must
 * not contain unchecked text. */
int hutch__engine_program_begin(const struct hutch__call *call, const char *verb,
                                struct hutch__words *words, hutch_error **err);
/* Runs the command line `words` and waits for it to exit. `process` may set anything except the
 * name, the argv and the cancel token; its timeout defaults to the call's. If the program exits
 * with a failure, the result is the code of the known error that its message matches, or else
 * HUTCH_EENGINE_FAILED. */
int hutch__engine_program_run(const struct hutch__call *call, const struct hutch__words *words,
                              struct hutch__subprocess process, hutch_error **err);
/* The same for a command that hutch__engine_program_start() has started. `name` is for messages. */
int hutch__engine_program_finish(const struct hutch__call *call, struct hutch__child *child,
                                 const char *name, struct hutch__buf *output, hutch_error **err);
/* Runs `PROGRAM VERB -- OPERAND`. `operand` and `output` may be NULL. */
int hutch__engine_program_call(const struct hutch__call *call, const char *verb,
                               const char *operand, struct hutch__buf *output, hutch_error **err);
/* Appends `argv` to `words`, and starts that command line with its stdin open. It does not wait. */
int hutch__engine_program_start(struct hutch__words *words, const char *const *argv,
                                struct hutch__child *out, hutch_error **err);
/* Runs `verb` as a check of `hutch doctor`, and reports the version that it prints or its error. */
void hutch__engine_program_check(const struct hutch__call *call, const char *check_name,
                                 const char *verb, hutch_check_fn visit);

/* Refuses the image references that only the embedded engine understands. */
int hutch__engine_program_check_image(const struct hutch__call *call, const char *reference,
                                      hutch_error **err);
/* Returns `code`, unless it equals `harmless_code`. In that case it clears *err and returns 0. */
int hutch__ignore_error(int harmless_code, int code, hutch_error **err);
