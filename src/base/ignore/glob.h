/* A glob, as a line of .gitignore writes it. It is matched against a path that has been split into
 * its parts, with fnmatch() for each part. The guest uses this file too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hutch__glob {
    const char *parts; /* A NUL follows each part. */
    size_t part_count;
    bool is_negated;    /* It began with "!". */
    bool is_anchored;   /* Without a slash before its end, it matches a base name at any depth. */
    bool is_incomplete; /* It has an open bracket, or ends in a backslash. */
    bool has_leading_slash;
    bool only_directories; /* It ended in a slash. */
    bool ignores_case;
    /* A part also matches a name that is spelled exactly like it, such as "[id].tsx". */
    bool matches_own_spelling;
    /* A base name must begin and end with these bytes, unless they are 0. Most names fail this
     * test, which is much faster than fnmatch(). */
    char first_byte;
    char last_byte;
};

/* The glob points into `text`, which this function changes. */
struct hutch__glob hutch__glob_parse(char *text);
/* `parts` is the path from the directory to which the glob belongs. `count` is at least 1. */
bool hutch__glob_matches(const struct hutch__glob *glob, const char *const *parts, size_t count,
                         bool is_directory);
