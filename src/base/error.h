/* Making errors. The macros yield the code, so that a failure is one return statement. */
#pragma once

#include "base/cleanup.h"
#include "hutch.h"

HUTCH_DEFINE_AUTO(hutch_error)

/* Replaces *err. A non-zero `errno_value` is appended as text. */
void hutch__error_set(hutch_error **err, int code, int errno_value, const char *format, ...)
    HUTCH_PRINTF(4, 5);
/* Puts "context: " before the message, and gives the error `code`. */
void hutch__error_wrap(hutch_error **err, int code, const char *format, ...) HUTCH_PRINTF(3, 4);
/* Returns `code`. A program that failed gave only a cause, so this adds the remedy to that error.
 */
int hutch__advise(hutch_error **err, int code, const char *remedy);
/* It stays when the error is replaced or wrapped. */
void hutch__error_note_exit(hutch_error **err, int exit_code);
void hutch__error_clear(hutch_error **err);

#define hutch__fail(err, code, ...) (hutch__error_set(err, code, 0, __VA_ARGS__), (code))
#define hutch__fail_errno(err, ...)                                                                \
    (hutch__error_set(err, HUTCH_ESYSTEM, errno, __VA_ARGS__), HUTCH_ESYSTEM)
#define hutch__fail_memory(err) hutch__fail(err, HUTCH_ENOMEM, "out of memory")
#define hutch__wrap(err, code, ...) (hutch__error_wrap(err, code, __VA_ARGS__), (code))

/* Returns a failure to the caller. */
#define HUTCH_TRY(call)                                                                            \
    do {                                                                                           \
        int hutch__code = (call);                                                                  \
        if (hutch__code < 0)                                                                       \
            return hutch__code;                                                                    \
    } while (0)
