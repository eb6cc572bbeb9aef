/* Merging two versions of one file or link. */
#pragma once

#include "review/merge/writes.h"

/* What is done where edits conflict. The "target" is the tree that is merged into. */
enum hutch__on_conflict {
    HUTCH_ON_CONFLICT_LEAVE,
    HUTCH_ON_CONFLICT_KEEP_TARGET,
    HUTCH_ON_CONFLICT_TAKE_CHANGE,
    HUTCH_ON_CONFLICT_MARK, /* like LEAVE for what is not a text */
};

struct hutch__file_merge {
    enum hutch__tree target;
    enum hutch__on_conflict on_conflict;
    /* The change whose old side is the base. It is `change` itself unless that was a rename. */
    const struct hutch__change *ancestor;
    struct hutch__change *change;
    /* What the target has, with a path that outlives the result. It has the change's type. */
    const struct hutch__write *current;
};

/* Sets the new side and the content of `out`, and `conflicts` and `is_unmerged` of the change. */
int hutch__merge_file(const struct hutch__file_merge *merge, struct hutch__write *out,
                      hutch_error **err);
