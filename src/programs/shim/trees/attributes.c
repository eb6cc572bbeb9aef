#include "programs/shim/trees/attributes.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Linux's limit on a list of extended attributes, and on the value of one. */
enum { ATTRIBUTE_MAX_BYTES = 65536 };

static bool copy_extended_attributes(int from, int to, enum overlay_attributes overlay_attributes)
{
    static char names[ATTRIBUTE_MAX_BYTES];
    static char value[ATTRIBUTE_MAX_BYTES];
    ssize_t length = flistxattr(from, names, sizeof(names));
    if (length < 0)
        return errno == ENOTSUP;
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        if (overlay_attributes == WITHOUT_OVERLAY_ATTRIBUTES && strstr(name, ".overlay."))
            continue;
        ssize_t size = fgetxattr(from, name, value, sizeof(value));
        if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) < 0)
            return false;
    }
    return true;
}

bool copy_attributes(int from, int to, enum overlay_attributes overlay_attributes)
{
    struct stat status;
    /* The owner comes first, because changing it clears setuid bits and capabilities. */
    if (fstat(from, &status) < 0 || fchown(to, status.st_uid, status.st_gid) < 0)
        return false;
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    return copy_extended_attributes(from, to, overlay_attributes) &&
           fchmod(to, status.st_mode & 07777) == 0 && futimens(to, times) == 0;
}
