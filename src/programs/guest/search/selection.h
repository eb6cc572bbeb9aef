/* The globs by which the caller selects entries. The last glob that matches an entry decides. */
#pragma once

#include "archive/error.h"
#include "base/ignore/glob.h"

struct selection {
    struct hutch__glob *globs;
    size_t count;
    bool has_positive_glob;
};

/* An entry's absolute path, split into its parts. */
struct split_path {
    const char **parts;
    size_t count;
    size_t root_count; /* So many parts name the searched directory. */
    /* So many parts name the working directory, if a relative path led from it down to the searched
     * one. Otherwise this equals `root_count`. */
    size_t cwd_count;
};

enum verdict {
    VERDICT_SELECTED,
    VERDICT_UNSELECTED, /* A directory is still entered. */
    VERDICT_EXCLUDED,
};

/* A newline follows each glob in `text`, which this function changes. */
bool selection_parse(struct selection *selection, char *text, bool ignores_case,
                     struct hutch__archive_error *error);
enum verdict selection_judge(const struct selection *selection, const struct split_path *path,
                             bool is_directory);
