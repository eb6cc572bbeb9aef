#include "programs/shim/container/root.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "programs/shim/kernel.h"
#include "wire/shim.h"

enum {
    PROC_MAGIC = 0x9fa0,
    LINKS_MAX = 40,
};

static const struct {
    unsigned planned;
    unsigned of_mount;
    unsigned of_tree;
} mount_flags[] = {
    { HUTCH_MOUNT_FLAG_NOSUID, MS_NOSUID, TREE_NOSUID },
    { HUTCH_MOUNT_FLAG_NODEV, MS_NODEV, TREE_NODEV },
    { HUTCH_MOUNT_FLAG_NOEXEC, MS_NOEXEC, TREE_NOEXEC },
    { HUTCH_MOUNT_FLAG_READ_ONLY, MS_RDONLY, TREE_READ_ONLY },
    { HUTCH_MOUNT_FLAG_STRICTATIME, MS_STRICTATIME, 0 },
};

static int root = -1;
static struct stat root_status;

/* The staged mount is locked in this namespace, and pivot_root() takes only one that is not. */
void open_root(void)
{
    HUTCH_AUTO_CLOSE int staged = path_open(AT_FDCWD, HUTCH_SHIM_STAGED_ROOT, 0);
    root = staged < 0 ? -1 : tree_copy(staged, TOP_MOUNT);
    if (root < 0 || tree_attach(root, staged) < 0 || fstat(root, &root_status) < 0)
        die("cannot open the sandbox's root: %s", strerror(errno));
}

static int open_in_root(const char *path, unsigned resolve)
{
    return path_open(root, path, PATH_IN_ROOT | PATH_NO_MAGIC_LINKS | resolve);
}

struct search {
    unsigned resolve;
    unsigned links_followed;
};

/* If the last part of `path` is a link, this returns the path that it leads to, and otherwise NULL.
 * `name` points at that part. */
static char *follow_link(int parent, const char *path, const char *name)
{
    static char target[PATH_MAX];
    ssize_t length = readlinkat(parent, name, target, sizeof(target) - 1);
    if (length <= 0)
        return NULL;
    while (length > 1 && target[length - 1] == '/')
        length--;
    target[length] = '\0';
    int kept = *target == '/' ? 0 : (int)(name - path);
    char *linked;
    if (asprintf(&linked, "%.*s%s", kept, path, target) < 0)
        die("out of memory");
    return linked;
}

/* What is made for a mount gets the owner of its directory, such as the user's home or a volume. In
 * a volume, the project's owner might not even be able to delete a file of the container's root. */
static void inherit_owner(int parent, const char *name)
{
    struct stat status;
    if (fstat(parent, &status) == 0 && (status.st_uid || status.st_gid))
        fchownat(parent, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* Opens a path, after making whatever of it is missing. For a dangling link, that is its target.
 * The path is absolute, and is changed only during the call. */
/* NOLINTNEXTLINE(misc-no-recursion): to the length of a path, for each of LINKS_MAX links */
static int open_or_make(char *path, bool is_directory, struct search *search)
{
    int fd = open_in_root(path, search->resolve);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    char *name = strrchr(path, '/') + 1;
    name[-1] = '\0';
    HUTCH_AUTO_CLOSE int parent = *path ? open_or_make(path, true, search) : open_in_root("/", 0);
    name[-1] = '/';
    /* A doubled slash leaves an empty name. */
    if (parent >= 0 && !*name)
        return hutch__take_fd(&parent);
    if (parent < 0)
        return -1;
    int made =
        is_directory ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0);
    if (made < 0 && errno != EEXIST)
        return -1;
    if (made == 0)
        inherit_owner(parent, name);
    HUTCH_AUTO_FREE char *linked = made < 0 ? follow_link(parent, path, name) : NULL;
    if (!linked)
        return open_in_root(path, search->resolve);
    errno = ELOOP;
    return search->links_followed++ < LINKS_MAX ? open_or_make(linked, is_directory, search) : -1;
}

static _Noreturn void die_for_target(const char *target, const char *cause)
{
    die("cannot mount on '%s' in the sandbox (%s); change that path in the image, or mount "
        "elsewhere",
        target, cause);
}

/* A mount on the root would not be seen, and one in /proc could hide processes from the guest. */
static void check_place(int place, const char *target, bool needs_directory)
{
    struct stat status;
    struct statfs file_system;
    if (fstat(place, &status) < 0 || fstatfs(place, &file_system) < 0)
        die_for_target(target, strerror(errno));
    if (status.st_dev == root_status.st_dev && status.st_ino == root_status.st_ino)
        die_for_target(target, "it is a link to /");
    if (file_system.f_type == PROC_MAGIC && strncmp(target, "/proc/", strlen("/proc/")) != 0)
        die_for_target(target, "it leads into /proc");
    if (needs_directory && !S_ISDIR(status.st_mode))
        die_for_target(target, "it is not a directory");
    if (!needs_directory && S_ISDIR(status.st_mode))
        die_for_target(target, "it is a directory, and the volume is not");
}

static int open_mount_point(const char *target, unsigned flags, bool needs_directory)
{
    struct search search = { .resolve = flags & HUTCH_MOUNT_FLAG_NO_LINKS ? PATH_NO_SYMLINKS : 0 };
    static char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s", target) >= PATH_MAX)
        die_for_target(target, strerror(ENAMETOOLONG));
    int place = open_or_make(path, needs_directory, &search);
    if (place < 0 && errno == ELOOP)
        die_for_target(target, search.resolve ? "it is a symbolic link"
                                              : "its links form a loop, or lead into /proc");
    if (place < 0)
        die_for_target(target, strerror(errno));
    check_place(place, target, needs_directory);
    return place;
}

static void bind_in_root(const char *source, const char *target, unsigned flags)
{
    unsigned attributes = 0;
    for (size_t i = 0; i < HUTCH_COUNT(mount_flags); i++)
        if (flags & mount_flags[i].planned)
            attributes |= mount_flags[i].of_tree;
    HUTCH_AUTO_CLOSE int from = path_open(AT_FDCWD, source, 0);
    HUTCH_AUTO_CLOSE int tree = from < 0 ? -1 : tree_copy(from, ALL_MOUNTS);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0 ||
        (attributes && tree_restrict(tree, attributes, ALL_MOUNTS) < 0))
        die("cannot mount '%s' on '%s': %s", source, target, strerror(errno));
    HUTCH_AUTO_CLOSE int place = open_mount_point(target, flags, S_ISDIR(status.st_mode));
    if (tree_attach(tree, place) < 0)
        die_for_target(target, strerror(errno));
}

void mount_in_root(const struct step *step)
{
    const char *source = step_text(step, "source");
    const char *target = step_text(step, "target");
    unsigned flags = (unsigned)step_number(step, "flags");
    if (flags & HUTCH_MOUNT_FLAG_BIND) {
        bind_in_root(source, target, flags);
        return;
    }
    unsigned long kernel_flags = 0;
    for (size_t i = 0; i < HUTCH_COUNT(mount_flags); i++)
        if (flags & mount_flags[i].planned)
            kernel_flags |= mount_flags[i].of_mount;
    const char *type = step_text(step, "type");
    HUTCH_AUTO_CLOSE int place = open_mount_point(target, flags, true);
    if (mount(source, path_of(place).text, type, kernel_flags, step_text(step, "data")) == 0)
        return;
    if (errno == EPERM)
        die("cannot mount %s on '%s' (%s); a user namespace needs a /proc and a /sys that nothing "
            "covers, so if this is a container, make it privileged",
            type, target, strerror(EPERM));
    die("cannot mount %s on '%s': %s", type, target, strerror(errno));
}

void link_in_root(const struct step *step)
{
    const char *directory = step_text(step, "directory");
    HUTCH_AUTO_CLOSE int parent = open_in_root(directory, PATH_NO_SYMLINKS);
    if (parent < 0 || symlinkat(step_text(step, "target"), parent, step_text(step, "name")) < 0)
        die("cannot make a link in '%s': %s", directory, strerror(errno));
}

/* Returns -1 if the path is missing. */
static int open_to_protect(const char *path)
{
    int place = open_in_root(path, 0);
    if (place < 0 && errno != ENOENT)
        die("cannot protect '%s': %s", path, strerror(errno));
    return place;
}

static void mask(const char *path)
{
    HUTCH_AUTO_CLOSE int place = open_to_protect(path);
    if (place < 0)
        return;
    struct stat status;
    int result = fstat(place, &status);
    if (result == 0 && S_ISDIR(status.st_mode))
        result = mount("tmpfs", path_of(place).text, "tmpfs", MS_RDONLY, NULL);
    else if (result == 0)
        result = mount("/dev/null", path_of(place).text, NULL, MS_BIND, NULL);
    if (result < 0)
        die("cannot hide '%s': %s", path, strerror(errno));
}

static void make_read_only(const char *path)
{
    HUTCH_AUTO_CLOSE int place = open_to_protect(path);
    if (place < 0)
        return;
    HUTCH_AUTO_CLOSE int tree = tree_copy(place, ALL_MOUNTS);
    if (tree < 0 || tree_restrict(tree, TREE_READ_ONLY, ALL_MOUNTS) < 0 ||
        tree_attach(tree, place) < 0)
        die("cannot make '%s' read-only: %s", path, strerror(errno));
}

void protect_paths(const struct step *step)
{
    HUTCH_AUTO_FREE char **read_only = step_list(step, "read_only");
    for (char **path = read_only; *path; path++)
        make_read_only(*path);
    HUTCH_AUTO_FREE char **masked = step_list(step, "masked");
    for (char **path = masked; *path; path++)
        mask(*path);
}

void seal_mount(const struct step *step)
{
    const char *target = step_text(step, "target");
    HUTCH_AUTO_CLOSE int place = open_in_root(target, PATH_NO_SYMLINKS);
    if (place < 0 || tree_restrict(place, TREE_READ_ONLY, TOP_MOUNT) < 0)
        die("cannot make '%s' read-only: %s", target, strerror(errno));
}

/* With the same directory twice, pivot_root() stacks the old root on the new one, so the image
 * needs no place for it. */
void pivot_to_root(const struct step *step)
{
    (void)step;
    if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir("/") < 0)
        die("cannot enter the sandbox's root: %s", strerror(errno));
}
