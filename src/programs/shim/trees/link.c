#include "programs/shim/trees/link.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "programs/shim/trees/attributes.h"

static _Noreturn void die_with_errno(void)
{
    die("cannot merge the layers of earlier checkpoints: %s", strerror(errno));
}

static void check(bool has_succeeded)
{
    if (!has_succeeded)
        die_with_errno();
}

static void copy_file(int from_parent, int to_parent, const char *name)
{
    HUTCH_AUTO_CLOSE int from = openat(from_parent, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    check(from >= 0);
    HUTCH_AUTO_CLOSE int to =
        openat(to_parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    check(to >= 0);
    ssize_t count;
    do
        count = sendfile(to, from, NULL, INT_MAX);
    while (count > 0);
    check(count == 0 && copy_attributes(from, to, WITH_OVERLAY_ATTRIBUTES));
}

static void link_file(int from_parent, int to_parent, const char *name, mode_t mode)
{
    if (linkat(from_parent, name, to_parent, name, 0) == 0)
        return;
    check(errno == EMLINK && (S_ISREG(mode) || S_ISCHR(mode)));
    /* The only character devices that a sandbox can put in a layer are whiteouts. */
    if (S_ISCHR(mode))
        check(mknodat(to_parent, name, S_IFCHR, 0) == 0);
    else
        copy_file(from_parent, to_parent, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static void link_directory(int from_parent, const char *from_name, int to_parent,
                           const char *to_name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int from = openat(from_parent, from_name, flags);
    DIR *listing = from < 0 ? NULL : fdopendir(from);
    if (!listing || mkdirat(to_parent, to_name, 0700) < 0)
        die_with_errno();
    HUTCH_AUTO_CLOSE int to = openat(to_parent, to_name, flags);
    check(to >= 0);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        struct stat status;
        check(fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) == 0);
        if (S_ISDIR(status.st_mode))
            link_directory(from, name, to, name);
        else
            link_file(from, to, name, status.st_mode);
    }
    check(errno == 0 && copy_attributes(from, to, WITH_OVERLAY_ATTRIBUTES));
    closedir(listing);
}

void link_layer(const struct step *step)
{
    link_directory(AT_FDCWD, step_text(step, "from"), AT_FDCWD, step_text(step, "to"));
}
