/* System calls for which musl has no wrapper or no header. Each returns -1 and sets errno if it
 * fails, and each descriptor is close-on-exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's RESOLVE_ flags. */
enum {
    PATH_NO_MAGIC_LINKS = 0x02,
    PATH_NO_SYMLINKS = 0x04,
    PATH_IN_ROOT = 0x10,
};

/* The kernel's MOUNT_ATTR_ flags. */
enum {
    TREE_READ_ONLY = 0x01,
    TREE_NOSUID = 0x02,
    TREE_NODEV = 0x04,
    TREE_NOEXEC = 0x08,
};

enum tree_depth { TOP_MOUNT, ALL_MOUNTS };

/* Opens a path with O_PATH and the PATH_ flags in `resolve`. */
int path_open(int directory, const char *path, unsigned resolve);

/* Makes each of two paths name what the other one named, in one step. */
int paths_exchange(const char *one, const char *other);

/* A tree is a mount that is attached nowhere yet. tree_copy() makes one that shows what is at the
 * descriptor `place`. */
int tree_copy(int place, enum tree_depth depth);
/* Adds the TREE_ flags in `attributes`. */
int tree_restrict(int tree, unsigned attributes, enum tree_depth depth);
int tree_map_ids(int tree, int user_namespace, enum tree_depth depth);
int tree_attach(int tree, int place);

/* Like fork(), with the CLONE_NEW flags in `namespaces`. */
pid_t fork_into(int namespaces);

/* The path under /proc by which a call that takes no descriptor can reach one. */
struct descriptor_path {
    char text[32];
};

struct descriptor_path path_of(int fd);
/* Writes to a file of /proc or of a cgroup, in one call. It returns false if that fails. */
bool write_kernel_file(int directory, const char *path, const char *text);
