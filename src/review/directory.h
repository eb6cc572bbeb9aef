/* Moving through a project or a layer. The sandbox chooses every name in the layer, so both trees
 * are entered one name at a time from a descriptor, and no link is ever followed. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

enum { HUTCH_REVIEW_DEPTH_MAX = 200 };

/* These three give -1 and set errno. A `directory` of -1 is an empty one. */
int hutch__enter(int directory, const char *name);
/* The directory that holds `path`, and in *name its last part. */
int hutch__enter_parent(int root, const char *path, const char **name);
/* What is missing has the mode 0. */
int hutch__look(int directory, const char *name, struct stat *status);

/* Keeps the last parent open, because neighbours in a sorted list of paths mostly share it. */
struct hutch__cursor {
    int root;
    int parent;
    struct hutch__buf path;
};
/* As hutch__enter_parent(), but the descriptor stays the cursor's, until the next call. */
int hutch__cursor_parent(struct hutch__cursor *cursor, const char *path, const char **name);
void hutch__cursor_clear(struct hutch__cursor *cursor);
#define HUTCH_AUTO_CURSOR(name, root)                                                              \
    HUTCH_CLEANUP(hutch__cursor_clear) struct hutch__cursor name = { root, -1 }

struct hutch__names {
    const char **items;
    size_t count;
    struct hutch__buf bytes;
};
/* All of a directory's names, sorted by their bytes. False sets errno, and leaves none. */
bool hutch__names_read(int directory, struct hutch__names *out);
void hutch__names_clear(struct hutch__names *names);
#define HUTCH_AUTO_NAMES(name) HUTCH_CLEANUP(hutch__names_clear) struct hutch__names name = { 0 }

/* Whether a part of `path` is .git, also in the spellings that lead there on Windows's file
 * systems.
 */
bool hutch__is_under_git(const char *path);
/* Adds a name to a relative path, and returns the length to cut it back to. */
size_t hutch__trail_push(struct hutch__buf *trail, const char *name);
void hutch__trail_pop(struct hutch__buf *trail, size_t length);

/* A normal user has to make a read-only directory writable for a moment. A -1 is left alone. */
struct hutch__write_access {
    int directory;
    mode_t mode;
};
struct hutch__write_access hutch__write_access_take(int directory);
void hutch__write_access_end(struct hutch__write_access *writable);
#define HUTCH_AUTO_WRITE_ACCESS(name, directory)                                                   \
    HUTCH_CLEANUP(hutch__write_access_end)                                                         \
    struct hutch__write_access name = hutch__write_access_take(directory)
