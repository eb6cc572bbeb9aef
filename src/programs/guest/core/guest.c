#include "programs/guest/core/guest.h"

#include <stdarg.h>
#include <stdio.h>

#include "wire/setup.h"

struct guest guest;

void write_exit_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(guest.is_init ? HUTCH_INIT_FD_LOG : STDERR_FILENO, format, arguments);
    va_end(arguments);
}
