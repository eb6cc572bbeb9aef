/* Finds out whether other processes have a file open for writing. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum writers {
    WRITERS_NONE,
    WRITERS_APPENDING,
    /* Either a process has the file open for writing without O_APPEND, or there is a writer that
     * /proc does not show, because it belongs to another user or to the host. */
    WRITERS_OTHER,
};

/* The caller must not have the file open for writing itself. */
enum writers writers_find(int directory, const char *name);
/* These two functions ask only /proc, which shows the open files of this user's processes in the
 * sandbox. */
bool writers_are_visible(const struct stat *file);
bool only_readers_are_visible(const struct stat *file);
