#include "programs/shim/trees/seal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "programs/shim/kernel.h"

/* Linux's limit on a list of extended attributes, and on the value of one. */
enum { ATTRIBUTE_MAX_BYTES = 65536 };

static void check(bool has_succeeded)
{
    if (!has_succeeded)
        die("cannot turn the sandbox's files into a layer: %s", strerror(errno));
}

/* The overlay's own attributes describe the old directory, and the next mount writes new ones. */
static void copy_extended_attributes(int from, int to)
{
    static char names[ATTRIBUTE_MAX_BYTES];
    static char value[ATTRIBUTE_MAX_BYTES];
    ssize_t length = flistxattr(from, names, sizeof(names));
    check(length >= 0 || errno == ENOTSUP);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        if (strstr(name, ".overlay."))
            continue;
        ssize_t size = fgetxattr(from, name, value, sizeof(value));
        check(size >= 0 && fsetxattr(to, name, value, (size_t)size, 0) == 0);
    }
}

void seal_layer(const struct step *step)
{
    const char *upper_path = step_text(step, "upper");
    const char *layer_path = step_text(step, "layer");
    HUTCH_AUTO_CLOSE int files = open(upper_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(files >= 0);
    HUTCH_AUTO_CLOSE int empty = open(layer_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(empty >= 0);

    /* The upper directory alone decides what the container's root directory looks like. */
    struct stat status;
    check(fstat(files, &status) == 0);
    check(fchown(empty, status.st_uid, status.st_gid) == 0);
    copy_extended_attributes(files, empty);
    check(fchmod(empty, status.st_mode & 07777) == 0);
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    check(futimens(empty, times) == 0);

    check(paths_exchange(upper_path, layer_path) == 0);
    /* The caller has to read the layer, and to move it when it is deleted. */
    check(fchown(files, 0, 0) == 0 && fchmod(files, 0755) == 0);
}
