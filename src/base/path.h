/* File names. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* A path is passed by value, so that building one needs no allocation. It takes 4 KiB of the stack,
 * so use it for nothing else; hutch__text_format() makes other strings. */
struct hutch__path {
    char text[PATH_MAX];
};

/* Formats a path. If the result does not fit, it is replaced by a name that every system call
 * refuses with ENAMETOOLONG, so callers need no check of their own. */
struct hutch__path hutch__path(const char *format, ...) HUTCH_PRINTF(1, 2);
/* Gives the real path of `path` if it exists. Otherwise it joins a relative `path` to the current
 * directory, and normalizes the result without resolving links or "..". */
int hutch__path_absolute(const char *path, struct hutch__path *out, hutch_error **err);
/* Drops repeated and trailing slashes and "." parts from an absolute path. */
struct hutch__path hutch__path_normalize(const char *path, size_t length);
/* Whether `path` is `directory` or lies below it. This only compares the strings, so neither may
 * have repeated or trailing slashes, or "." or ".." components. */
bool hutch__path_within(const char *path, const char *directory);
/* Finds an executable on PATH, in /opt/homebrew/bin or /usr/local/bin, or in the sbin directories,
 * which a normal user's PATH lacks. A name with a slash is only checked. */
bool hutch__path_find_program(const char *name, struct hutch__path *out);
/* Appends /opt/homebrew/bin and /usr/local/bin to PATH, if they exist and it lacks them. An
 * engine's program looks there for its own helpers, as Docker does for its credential helper. This
 * changes the environment, so only main() may call it. */
void hutch__path_extend_variable(void);
/* Returns the length of the start of the real path `project` that names the top of the git
 * repository which it lies in. That is the whole length if it lies in none, and 0 for the root
 * directory. */
size_t hutch__path_find_work_tree_top(const char *project);

/* The next two are for paths in a sandbox. They are inline, because the guest uses them too. */

/* Returns what follows the "~" of the path "~" or "~/...", and NULL for any other path. */
static inline const char *hutch__path_after_home(const char *path)
{
    return path[0] == '~' && (path[1] == '/' || path[1] == '\0') ? path + 1 : NULL;
}

/* Whether the path starts at the working directory, and not at the root or the user's home. */
static inline bool hutch__path_is_relative(const char *path)
{
    return *path != '/' && !hutch__path_after_home(path);
}
