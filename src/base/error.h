/* Making errors. The macros yield the code, so that a failure is one return statement. */
#pragma once

#include "base/cleanup.h"
#include "hutch.h"

HUTCH_DEFINE_AUTO(hutch_error)

/* Replaces *err with a new error, whose reason is HUTCH_REASON_NONE. If `errno_value` is not 0, its
 * text is appended to the message. */
void hutch__error_set(hutch_error **err, int code, int errno_value, const char *format, ...)
    HUTCH_PRINTF(4, 5);
/* Puts the formatted text and ": " before the message, and sets `code`. The reason stays. */
void hutch__error_wrap(hutch_error **err, int code, const char *format, ...) HUTCH_PRINTF(3, 4);
/* The message of a failed subprocess says only what went wrong. If `code` is HUTCH_EENGINE_FAILED,
 * this appends `remedy`, which tells the user what to do. It returns `code`. */
int hutch__error_add_remedy(hutch_error **err, int code, const char *remedy);
void hutch__error_set_reason(hutch_error **err, hutch_reason reason);
/* Records the exit code of the subprocess whose failure *err describes, for
 * hutch_error_exit_code(). It stays when the error is replaced or wrapped. */
void hutch__error_set_exit_code(hutch_error **err, int exit_code);
/* What that subprocess printed on stdout and on stderr, at most 4 KiB of each. It stays as the exit
 * code does. hutch__error_output() returns NULL if none was recorded. */
struct hutch__program_output {
    char *out;
    char *errors;
};
void hutch__error_set_output(hutch_error **err, const char *out, const char *errors);
const struct hutch__program_output *hutch__error_output(const hutch_error *error);
/* Replaces *err with a copy of `original`, and returns its code. */
int hutch__error_copy(hutch_error **err, const hutch_error *original);
void hutch__error_clear(hutch_error **err);

#define hutch__fail(err, code, ...) (hutch__error_set(err, code, 0, __VA_ARGS__), (code))
#define hutch__fail_because(err, code, reason, ...)                                                \
    (hutch__error_set(err, code, 0, __VA_ARGS__), hutch__error_set_reason(err, reason), (code))
#define hutch__fail_errno(err, ...)                                                                \
    (hutch__error_set(err, HUTCH_ESYSTEM, errno, __VA_ARGS__), HUTCH_ESYSTEM)
#define hutch__fail_memory(err) hutch__fail(err, HUTCH_ENOMEM, "out of memory")
#define hutch__wrap(err, code, ...) (hutch__error_wrap(err, code, __VA_ARGS__), (code))

/* If `call` gives a negative error code, this returns that code from the enclosing function. */
#define HUTCH_TRY(call)                                                                            \
    do {                                                                                           \
        int hutch__code = (call);                                                                  \
        if (hutch__code < 0)                                                                       \
            return hutch__code;                                                                    \
    } while (0)

/* The parts of messages by which a front end recognises them. Warnings and the gateway's log are
 * plain text, so the code that writes one and the code that reads it share these. */
#define HUTCH_PHRASE_WAITING "waiting for "
#define HUTCH_PHRASE_STALE "the sandbox does not get the host's "
#define HUTCH_PHRASE_GIT_DIVERGED "both have changed the git repository"
#define HUTCH_PHRASE_NOT_ALLOWED "it is not in allowHosts"
