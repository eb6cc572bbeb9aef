/* Puts into words how old_string differs from a place in a file. The difference is often one that
 * a model cannot see, such as a tab or a no-break space. */
#pragma once

#include "base/buf.h"

/* Appends a clause such as "line 3 has 1 tab where old_string has 4 spaces". The two texts line up
 * at `file_offset` and `old_offset`, and only white space comes before `old_offset`. */
void hutch__difference_describe(struct hutch__buf *out, const struct hutch__buf *file,
                                size_t file_offset, const struct hutch__buf *old,
                                size_t old_offset);
