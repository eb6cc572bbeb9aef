/* A file's content in memory, to which the edits of one call are applied in order. Nothing is
 * written until all of them have succeeded. */
#pragma once

#include "workspace/files/content.h"
#include "workspace/files/document.h"
#include "workspace/files/edit/excerpt.h"

enum {
    HUTCH_EDITED_BYTES_MAX = 16 << 20,
    HUTCH_REVISION_CHANGES_MAX = 40,
};

struct hutch__revision {
    struct hutch__content_kind kind;
    struct hutch__document document;
    /* The kind of the file's first line end, for new lines after an edit has removed them all. */
    char first_end;
    size_t replacement_count;
    /* The first of the places that have changed, in order, as they lie in the present text. */
    struct hutch__span changes[HUTCH_REVISION_CHANGES_MAX + 1];
    size_t change_count;
    bool has_more_changes;
};

struct hutch__edit {
    const json_t *old_string;
    const json_t *new_string;
    bool replace_all;
};

/* If the edit is refused, this may add the lines that explain why to the call's result. */
int hutch__revision_apply(struct hutch__tool_call *call, struct hutch__revision *revision,
                          const struct hutch__edit *edit, hutch_error **err);
void hutch__revision_clear(struct hutch__revision *revision);
int hutch__fail_too_large_to_edit(hutch_error **err);
