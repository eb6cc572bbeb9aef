/* A file call is one request to the guest's file worker, which runs with the rights of a command.
 * The single-file operations (file.c), the copies (copy.c) and the search (search.c) are built on
 * it. */
#pragma once

#include "ops/dispatch.h"
#include "wire/files.h"

/* The `allowed` argument of hutch__file_call_init() says which options an operation takes. It
 * combines these bits with the public HUTCH_FILE_ flags. */
enum {
    HUTCH_TAKES_RANGE = 1 << 8,     /* offset and length */
    HUTCH_TAKES_MODE = 1 << 9,      /* mode */
    HUTCH_TAKES_PROGRESS = 1 << 10, /* on_progress and on_skipped */
};

#define HUTCH_FILE_CONDITIONS (HUTCH_FILE_NO_REPLACE | HUTCH_FILE_IF_UNMODIFIED)

/* Makes the `words` of hutch__file_call_run(). */
#define HUTCH_FILE_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct hutch__file_call {
    hutch_file_options options;
    /* `produce` gives the worker's input, as in struct hutch__input, and `consume` takes its
     * output. Either may be NULL. */
    int (*produce)(void *context, struct hutch__buf *piece, hutch_error **err);
    int (*consume)(void *context, const char *bytes, size_t length, hutch_error **err);
    void *context;
    uint64_t timeout_ms; /* 0: none */
    bool has_two_paths;  /* words[2] of hutch__file_call_run() is also a path in the sandbox */
    /* An operation that writes sets this to a verb, such as "remove". With the paths, it names the
     * operation's step in the history of the review volumes. */
    const char *step_verb;
    const char *host_source; /* for the step of a copy */
};

/* Initialises `call` with a copy of the caller's options, and refuses any option that is not in
 * `allowed`. */
int hutch__file_call_init(struct hutch__file_call *call, const hutch_file_options *options,
                          unsigned allowed, hutch_error **err);
/* Refuses a path that is empty or too long. */
int hutch__file_path_check(const char *path, hutch_error **err);
/* Returns whether `path`, which may be NULL, is "~" with nothing but slashes after it. */
bool hutch__file_path_is_home(const char *path);
/* Runs one operation in the file worker, and waits for it to end. `words` is the worker's argv: the
 * operation's name, a path in the sandbox, and any other operands. */
int hutch__file_call_run(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                         const char *const *words, hutch_error **err);

/* The worker takes numbers as decimal strings. Any 64-bit number fits in this. */
struct hutch__decimal {
    char text[24];
};
struct hutch__decimal hutch__decimal(uint64_t value);

/* Does the same as hutch__file_call_run(), for an operation whose output is frames. It passes each
 * whole frame to `take`, with the call's `context`. `take` returns false for a frame that the guest
 * must not send. */
int hutch__file_call_read_frames(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                                 const char *const *words,
                                 bool (*take)(void *context, struct hutch__frame *frame),
                                 hutch_error **err);
/* The result points into the same bytes as `entry`. */
hutch_file hutch__file_from_entry(const struct hutch__entry *entry);
