/* Moving through a project or its clone, and the file system calls that Linux and macOS
 * spell differently.
 *
 * The sandbox chooses every name in a clone. So both trees are entered one name at a time from a
 * descriptor, and no symbolic link is ever followed. A `directory` of -1 stands for an empty
 * directory. Each function that can fail returns -1 or false, and sets errno. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

#ifdef __APPLE__
#define st_atim st_atimespec
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum { HUTCH_REVIEW_DEPTH_MAX = 200 };

int hutch__open_directory(int directory, const char *name);
/* Opens the directory that holds `path`, and points *name at the last part of `path`. */
int hutch__open_parent(int root, const char *path, const char **name);
/* Opens a regular file to read it, and gives its status. It fails with ESTALE for anything else. */
int hutch__open_file(int directory, const char *name, struct stat *status);
/* Whether errno says that an entry has gone, or has another type than was expected. */
bool hutch__errno_means_changed(void);
bool hutch__link_copy(int directory, const char *name, int to_directory, const char *to_name);
/* Gives an entry the owner and the group of `owner`, so that root leaves no files of its own in
 * someone's project. It is not a failure if a normal user lacks the right to do that. */
bool hutch__set_owner(int directory, const char *name, const struct stat *owner);
/* A missing entry is not a failure, and has the mode 0. */
bool hutch__stat_entry(int directory, const char *name, struct stat *status);
/* Returns false if the entry cannot be examined. */
bool hutch__is_mount_point(int directory, const char *name);

/* Swaps two names in one step. It fails with EOPNOTSUPP if the file system cannot. */
bool hutch__exchange_names(int directory, const char *one, int other_directory, const char *other);
/* Renames, and fails with EEXIST instead of replacing anything. */
bool hutch__move_to_free_name(int directory, const char *from, int to_directory, const char *to);
/* The same, within one directory. */
bool hutch__rename_to_free_name(int directory, const char *from, const char *to);
/* Waits until all that was written to the file system of `fd` is on its disk. One such call is far
 * quicker than an fsync() for each of thousands of files. */
bool hutch__sync_file_system(int fd);

/* A cursor caches the descriptor of the last parent directory that it opened, because consecutive
 * paths in a sorted list mostly have the same parent. */
struct hutch__cursor {
    int root;
    int parent;
    struct hutch__buf path;
};
/* Works like hutch__open_parent(), but the cursor owns the descriptor, which is valid until the
 * next call. */
int hutch__cursor_parent(struct hutch__cursor *cursor, const char *path, const char **name);
void hutch__cursor_clear(struct hutch__cursor *cursor);
#define HUTCH_AUTO_CURSOR(name, top)                                                               \
    HUTCH_CLEANUP(hutch__cursor_clear) struct hutch__cursor name = { .root = (top), .parent = -1 }

struct hutch__names {
    const char **items;
    size_t count;
    struct hutch__buf bytes;
};
/* Reads all of a directory's names, sorted by their bytes. After a failure the list is empty. */
bool hutch__names_read(int directory, struct hutch__names *out);
bool hutch__names_find(const struct hutch__names *names, const char *name, size_t *index);
void hutch__names_clear(struct hutch__names *names);
#define HUTCH_AUTO_NAMES(name) HUTCH_CLEANUP(hutch__names_clear) struct hutch__names name = { 0 }

/* Adds a name to a relative path, and returns the length that hutch__path_pop() goes back to. */
size_t hutch__path_push(struct hutch__buf *path, const char *name);
void hutch__path_pop(struct hutch__buf *path, size_t length);
const char *hutch__path_last_name(const char *path);
/* Counts the directories above the last name of a relative path. */
unsigned hutch__path_depth(const char *path);
/* Whether a relative path is `tree` or lies below it. Everything lies below "". */
bool hutch__path_is_in_tree(const char *path, const char *tree);
/* Whether a path is relative, and none of its parts is empty, "." or "..". */
bool hutch__path_is_plain(const char *path);
/* Compares relative paths in "walk order", the order of a depth-first walk over sorted names. That
 * is byte order, except that the content of a directory comes right after the directory. */
int hutch__compare_in_walk_order(const char *one, const char *other);
/* The same, for the first `one_length` bytes of `one`. */
int hutch__compare_prefix_in_walk_order(const char *one, size_t one_length, const char *other);
/* Whether any component of `path` is .git, or a name that Windows file systems treat as .git. */
bool hutch__is_under_git(const char *path);

/* Makes a read-only file or directory writable until the end of the scope, which a normal user
 * needs in order to change it. A descriptor of -1 is left alone, and errno is kept. */
struct hutch__write_access {
    int fd; /* -1 if the mode was not changed */
    mode_t original_mode;
};
struct hutch__write_access hutch__write_access_take(int fd);
void hutch__write_access_end(struct hutch__write_access *writable);
#define HUTCH_AUTO_WRITE_ACCESS(name, fd)                                                          \
    HUTCH_CLEANUP(hutch__write_access_end)                                                         \
    struct hutch__write_access name = hutch__write_access_take(fd)
