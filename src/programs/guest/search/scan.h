/* Searches the content of one file. It reads the file in pieces, so its memory depends on the
 * length of the lines, and not on the size of the file. */
#pragma once

#include "programs/guest/search/findings.h"

/* Each thread has one of these, and keeps its buffers from one file to the next. */
struct scanner {
    const struct query *query;
    struct hutch__buf window; /* This holds the part of the file that is being searched. */
    struct hutch__buf scratch;
};

/* Adds the file's entry and its lines to `findings` if it has a match. In any case it counts the
 * file, as searched, binary or unreadable. */
void scan_file(struct scanner *scanner, int fd, const char *name, struct findings *findings);
