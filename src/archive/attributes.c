#include "archive/attributes.h"

#ifdef __APPLE__
#include <copyfile.h>
#include <stddef.h>

bool hutch__attributes_copy(int from, int to)
{
    return fcopyfile(from, to, NULL, COPYFILE_ACL | COPYFILE_XATTR) == 0;
}
#else
#include <string.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

/* Linux's limit for a value, and for the list of names. */
enum { ATTRIBUTE_MAX = 64 << 10 };

static bool is_invalidated_by_write(const char *name)
{
    return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
           strcmp(name, "security.evm") == 0;
}

static bool copy_attribute(int from, int to, const char *name)
{
    HUTCH_AUTO_FREE char *value = malloc(ATTRIBUTE_MAX);
    HUTCH_AUTO_FREE char *existing = malloc(ATTRIBUTE_MAX);
    if (!value || !existing)
        return false;
    ssize_t length = fgetxattr(from, name, value, ATTRIBUTE_MAX);
    if (length < 0)
        return false;
    /* Skip an attribute that already has the right value. A security label, such as SELinux's,
     * usually does, and setting one would need a privilege. */
    if (fgetxattr(to, name, existing, ATTRIBUTE_MAX) == length &&
        memcmp(existing, value, (size_t)length) == 0)
        return true;
    return fsetxattr(to, name, value, (size_t)length, 0) == 0;
}

bool hutch__attributes_copy(int from, int to)
{
    static const char acl[] = "system.posix_acl_access";
    ssize_t length = flistxattr(from, NULL, 0);
    if (length < 0)
        return errno == ENOTSUP;
    /* A new file inherits its directory's default ACL, which the old file may not have. */
    if (fgetxattr(to, acl, NULL, 0) > 0 && fremovexattr(to, acl) < 0)
        return false;
    if (!length)
        return true;
    HUTCH_AUTO_FREE char *names = malloc(ATTRIBUTE_MAX);
    if (!names)
        return false;
    length = flistxattr(from, names, ATTRIBUTE_MAX);
    if (length < 0)
        return false;
    for (const char *name = names; name < names + length; name += strlen(name) + 1)
        if (!is_invalidated_by_write(name) && !copy_attribute(from, to, name))
            return false;
    return true;
}
#endif
