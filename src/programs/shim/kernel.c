#include "programs/shim/kernel.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

enum {
    OPEN_TREE_COPY = 0x01,
    WITH_MOUNTS_BELOW = 0x8000, /* AT_RECURSIVE */
    TREE_IDMAPPED = 0x100000,
    MOVE_FROM_DESCRIPTOR = 0x04,
    MOVE_TO_DESCRIPTOR = 0x40,
    /* PATH_IN_ROOT fails with EAGAIN if anything on the machine is renamed or mounted meanwhile. */
    OPEN_ATTEMPTS = 1000,
};

/* The kernel's struct open_how. */
struct open_request {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};

/* The kernel's struct mount_attr. */
struct mount_change {
    uint64_t set;
    uint64_t clear;
    uint64_t propagation;
    uint64_t user_namespace;
};

int path_open(int directory, const char *path, unsigned resolve)
{
    struct open_request request = { .flags = O_PATH | O_CLOEXEC, .resolve = resolve };
    for (int attempt = 1;; attempt++) {
        int fd = (int)syscall(SYS_openat2, directory, path, &request, sizeof(request));
        if (fd >= 0 || errno != EAGAIN || attempt == OPEN_ATTEMPTS)
            return fd;
    }
}

static int flags_for(enum tree_depth depth)
{
    return AT_EMPTY_PATH | (depth == ALL_MOUNTS ? WITH_MOUNTS_BELOW : 0);
}

int paths_exchange(const char *one, const char *other)
{
    enum { KERNEL_RENAME_EXCHANGE = 2 };
    return (int)syscall(SYS_renameat2, AT_FDCWD, one, AT_FDCWD, other, KERNEL_RENAME_EXCHANGE);
}

int tree_copy(int place, enum tree_depth depth)
{
    return (int)syscall(SYS_open_tree, place, "", OPEN_TREE_COPY | O_CLOEXEC | flags_for(depth));
}

static int change_tree(int tree, struct mount_change change, enum tree_depth depth)
{
    return (int)syscall(SYS_mount_setattr, tree, "", flags_for(depth), &change, sizeof(change));
}

int tree_restrict(int tree, unsigned attributes, enum tree_depth depth)
{
    return change_tree(tree, (struct mount_change){ .set = attributes }, depth);
}

int tree_map_ids(int tree, int user_namespace, enum tree_depth depth)
{
    struct mount_change change = { .set = TREE_IDMAPPED,
                                   .user_namespace = (uint64_t)user_namespace };
    return change_tree(tree, change, depth);
}

int tree_attach(int tree, int place)
{
    return (int)syscall(SYS_move_mount, tree, "", place, "",
                        MOVE_FROM_DESCRIPTOR | MOVE_TO_DESCRIPTOR);
}

pid_t fork_into(int namespaces)
{
    return (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
}

struct descriptor_path path_of(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

bool write_kernel_file(int directory, const char *path, const char *text)
{
    HUTCH_AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}
