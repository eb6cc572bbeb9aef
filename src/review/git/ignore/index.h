/* The paths that a repository's index tracks; see gitformat-index(5).
 *
 * libgit2 1.5 refuses an index that is split, sparse, of a SHA-256 repository or written with
 * index.skipHash. The paths are easy to read from all of those, and reading them here saves a
 * process after each of a sandbox's commands. The bytes are not trusted. */
#pragma once

#include "base/buf.h"

struct hutch__index {
    /* The caller sets these two, from core.ignoreCase and core.precomposeUnicode. */
    bool ignores_case;
    bool is_precomposed;
    struct hutch__buf bytes;
    const char **paths; /* They are sorted, and point into `bytes`. */
    size_t count;
    bool is_sparse; /* A path that ends in a slash stands for all below it. */
};

/* Reads the index of a git directory, and follows no link. `max_bytes` limits the file, and also
 * the memory that the result takes. It returns 0, or an errno value, and then the index is empty:
 * ENOENT if there is none, EFBIG if it is too large, and EBADMSG if it cannot be understood. */
int hutch__index_read(struct hutch__index *index, int git_directory, size_t max_bytes);

/* A git directory that the host cannot open. `read` works like hutch__read_regular_file(). */
struct hutch__index_files {
    int (*read)(const void *context, const char *name, size_t max_bytes, struct hutch__buf *out);
    const void *context;
};

/* Works like hutch__index_read(). */
int hutch__index_read_from(struct hutch__index *index, const struct hutch__index_files *files,
                           size_t max_bytes);
size_t hutch__index_memory_bytes(const struct hutch__index *index);
/* Whether the path, or any path below it, may be tracked. */
bool hutch__index_tracks(const struct hutch__index *index, const char *path);
void hutch__index_clear(struct hutch__index *index);
