#include "programs/git/handler.h"

#include <git2.h>
#include <stdarg.h>
#include <stdio.h>

int hutch__git_check_fields(const struct hutch__reader *in, hutch_error **err)
{
    return in->failed ? hutch__fail(err, HUTCH_EINVALID, "hutch-git got a malformed request") : 0;
}

int hutch__git_fail(hutch_error **err, int code, const char *format, ...)
{
    char action[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof(action), format, arguments);
    va_end(arguments);
    const git_error *cause = git_error_last();
    return hutch__fail(err, code, "%s: %s", action, cause ? cause->message : "libgit2 failed");
}
