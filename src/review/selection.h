/* From the paths that a user names to those that each volume wants. */
#pragma once

#include "review/review.h"

/* NULL is everything. A path is absolute, inside or on the host, or relative. A relative one starts
 * at the options' `directory` if that lies in a volume, and else it is as a diff shows it. */
int hutch__select(const struct hutch__review *review, const char *const *paths, bool must_exist,
                  hutch_error **err);
/* For the options' paths. Outside a project "." is refused, since it would stand for everything. */
int hutch__select_for_discard(const struct hutch__review *review, hutch_error **err);
/* Whether `path` is wanted, and lies below no other that is. */
bool hutch__is_outermost(const struct hutch__volume *volume, const char *path);
