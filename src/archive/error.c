#include "archive/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PATH_SHOWN_MAX = 600 };

/* These texts are used instead of strerror()'s, so that a message is the same whether it comes from
 * the guest or from any host. */
static const struct {
    int number;
    enum hutch__failure failure;
    const char *text;
} causes[] = {
    { ENOENT, HUTCH_FAILURE_NOT_FOUND, "no such file or directory; check the path" },
    { ENOTDIR, HUTCH_FAILURE_INVALID,
      "the path, or a part of it, is not a directory; check the path" },
    { EISDIR, HUTCH_FAILURE_INVALID, "the path names a directory; name a file" },
    { ELOOP, HUTCH_FAILURE_INVALID, "its symbolic links form a loop; correct one of them" },
    { ENAMETOOLONG, HUTCH_FAILURE_INVALID, "the name is too long; shorten it" },
    { EINVAL, HUTCH_FAILURE_INVALID, "the system refuses it as invalid; check the path" },
    { EXDEV, HUTCH_FAILURE_UNSUPPORTED,
      "it would leave its filesystem or image layer; copy it and remove the original" },
    { EACCES, HUTCH_FAILURE_DENIED,
      "permission denied; check its mode and its directory's, or change the user" },
    { EPERM, HUTCH_FAILURE_DENIED, "not permitted; change its owner, or the user" },
    { EROFS, HUTCH_FAILURE_DENIED, "the filesystem is read-only; choose a writable place" },
    { EEXIST, HUTCH_FAILURE_EXISTS, "it exists already; choose another name" },
    { ENOTEMPTY, HUTCH_FAILURE_EXISTS, "the directory is not empty; remove what it holds" },
    { EBUSY, HUTCH_FAILURE_IN_USE,
      "it is a mount point, which cannot be replaced or removed; change it with a command" },
    { ETXTBSY, HUTCH_FAILURE_IN_USE, "it is a running program; end it first" },
    { ENOSPC, HUTCH_FAILURE_NO_SPACE, "no space is left on its disk; free some" },
    { EDQUOT, HUTCH_FAILURE_NO_SPACE, "the disk quota is used up; free some" },
    { EFBIG, HUTCH_FAILURE_NO_SPACE, "it is too large for its filesystem; split it" },
    { ENOMEM, HUTCH_FAILURE_LIMIT, "out of memory; free some" },
};

bool hutch__archive_fail(struct hutch__archive_error *error, enum hutch__failure failure,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    error->failure = failure;
    error->reason = HUTCH_REASON_NONE;
    return false;
}

bool hutch__archive_fail_errno(struct hutch__archive_error *error, const char *action,
                               const char *path)
{
    int number = errno;
    enum hutch__failure failure = HUTCH_FAILURE_SYSTEM;
    const char *text = NULL;
    for (size_t i = 0; i < HUTCH_COUNT(causes); i++) {
        if (causes[i].number == number) {
            failure = causes[i].failure;
            text = causes[i].text;
        }
    }
    size_t length = strlen(path);
    size_t cut = length - HUTCH_MIN(length, PATH_SHOWN_MAX);
    hutch__archive_fail(error, failure, "cannot %s '%s%s': %s", action, cut ? "..." : "",
                        path + cut, text ? text : strerror(number));
    error->reason = hutch__reason_from_errno(number);
    return false;
}
