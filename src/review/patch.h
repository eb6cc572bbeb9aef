/* The text of one change, in the format that git reads. */
#pragma once

#include "review/scan/changes.h"

struct hutch__patch {
    struct hutch__buf text;
    uint64_t added_lines;
    uint64_t removed_lines;
    bool is_too_large; /* the file is too large to compare line by line */
};

/* It also finds out whether the sides are binary. A rename is given by its new name. `has_child` is
 * whether another change lies below this one. */
int hutch__patch_make(struct hutch__patch *patch, struct hutch__change *change, bool has_child,
                      hutch_error **err);
/* Makes the patch of a path that changes only as a hard link of another. */
void hutch__patch_note_other_name(struct hutch__patch *patch, const struct hutch__change *change);
void hutch__patch_clear(struct hutch__patch *patch);
#define HUTCH_AUTO_PATCH(name) HUTCH_CLEANUP(hutch__patch_clear) struct hutch__patch name = { 0 }
