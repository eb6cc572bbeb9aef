/* The rules by which git ignores files. Each directory that has rules adds a level, and an inner
 * level takes precedence. */
#pragma once

#include "base/ignore/list.h"
#include "programs/guest/search/selection.h"

struct ignore_level {
    const struct ignore_level *outer; /* This is NULL at the root of a repository. */
    size_t part_count;                /* So many parts of a path name this level's directory. */
    struct hutch__ignore_list list;
};

/* Reads the directory's .gitignore and, if it is the root of a repository, that repository's
 * info/exclude. The caller has set `outer` and `part_count`. It returns false if one of these files
 * exists but cannot be read. */
bool ignore_level_read(struct ignore_level *level, int directory);
void ignore_level_clear(struct ignore_level *level);
/* The caller has checked that no directory above the entry is ignored. `level` may be NULL. */
bool ignore_applies(const struct ignore_level *level, const struct split_path *path,
                    bool is_directory);
