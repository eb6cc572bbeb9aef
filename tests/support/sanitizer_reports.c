/* This file is linked into the guest and the shim in a build with sanitizers. Nobody reads the
 * guest's stderr, and a test may expect one of its processes to die, so each report goes to the
 * FIFO that sanitizer_reports.sh reads.
 *
 * UBSan's own runtime cannot be linked with musl, so its handlers are here too. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/attach.h"

/* The data that the compiler passes to each handler begins with this. */
struct source_location {
    const char *file;
    uint32_t line;
    uint32_t column;
};

/* The shim runs on the host and inherits the variable. The guest finds the FIFO beside itself. */
static int open_reports(void)
{
    const char *path = getenv("HUTCH_TEST_REPORTS");
    int fd = open(path ? path : HUTCH_GUEST_MOUNT "/.reports", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? STDERR_FILENO : fd;
}

static _Noreturn void report_undefined(const struct source_location *where, const char *kind)
{
    dprintf(open_reports(), "%s:%u:%u: runtime error: %s\n", where->file, where->line,
            where->column, kind);
    _exit(1);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the compiler chooses these names. */
#define HANDLER(name, kind)                                                                        \
    void __ubsan_handle_##name(const struct source_location *where)                                \
    {                                                                                              \
        report_undefined(where, kind);                                                             \
    }

HANDLER(add_overflow_abort, "signed overflow in an addition")
HANDLER(sub_overflow_abort, "signed overflow in a subtraction")
HANDLER(mul_overflow_abort, "signed overflow in a multiplication")
HANDLER(negate_overflow_abort, "signed overflow in a negation")
HANDLER(divrem_overflow_abort, "division by zero, or overflow in a division")
HANDLER(shift_out_of_bounds_abort, "shift out of range")
HANDLER(out_of_bounds_abort, "index out of bounds")
HANDLER(pointer_overflow_abort, "overflow in pointer arithmetic")
HANDLER(type_mismatch_v1_abort, "pointer is null or misaligned, or its object is too small")
HANDLER(nonnull_arg_abort, "null argument where none is allowed")
HANDLER(load_invalid_value_abort, "value is not valid for its type")
HANDLER(vla_bound_not_positive_abort, "array length is not positive")
HANDLER(invalid_builtin_abort, "invalid argument of a builtin function")
HANDLER(builtin_unreachable, "unreachable code was reached")

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

/* The leak check needs ptrace, which the guest forbids on itself. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}

static void report_address(const char *text)
{
    dprintf(open_reports(), "%s", text);
}

__attribute__((constructor)) static void take_address_reports(void)
{
    __asan_set_error_report_callback(report_address);
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
