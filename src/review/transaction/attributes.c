#include "review/transaction/attributes.h"

#ifdef __APPLE__
#include <copyfile.h>
#include <stddef.h>

bool hutch__attributes_carry_over(int from, int to)
{
    return fcopyfile(from, to, NULL, COPYFILE_ACL | COPYFILE_XATTR) == 0;
}
#else
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

static bool is_about_content(const char *name)
{
    return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
           strcmp(name, "security.evm") == 0;
}

bool hutch__attributes_carry_over(int from, int to)
{
    /* A new file gets its directory's default ACL, which the old one may not have had. */
    if (fremovexattr(to, "system.posix_acl_access") < 0 && errno != ENODATA && errno != ENOTSUP)
        return false;
    ssize_t length = flistxattr(from, NULL, 0);
    if (length <= 0)
        return length == 0 || errno == ENOTSUP;
    HUTCH_AUTO_FREE char *names = malloc(XATTR_LIST_MAX);
    HUTCH_AUTO_FREE char *value = malloc(XATTR_SIZE_MAX);
    if (!names || !value || (length = flistxattr(from, names, XATTR_LIST_MAX)) < 0)
        return false;
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        if (is_about_content(name))
            continue;
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) < 0)
            return false;
    }
    return true;
}
#endif
