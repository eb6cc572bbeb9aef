#include "review/report.h"

#include "review/patch.h"

static hutch_file_type type_of(mode_t mode)
{
    return S_ISREG(mode)   ? HUTCH_TYPE_FILE
           : S_ISDIR(mode) ? HUTCH_TYPE_DIRECTORY
           : S_ISLNK(mode) ? HUTCH_TYPE_LINK
           : mode          ? HUTCH_TYPE_OTHER
                           : 0;
}

static const char *shown(struct hutch__buf *out, const struct hutch__change *change)
{
    hutch__buf_printf(out, "%s", change->volume->shown_as);
    hutch__trail_push(out, change->path);
    return hutch__buf_text(out);
}

static int tell(const hutch_review_options *options, const struct hutch__change *change,
                const struct hutch__patch *patch, bool is_diff, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf old_path = { 0 };
    const struct hutch__side *old = change->twin ? &change->twin->old : &change->old;
    const struct hutch__side *new = &change->new;
    hutch_change told = {
        .path = shown(&path, change),
        .old_path = change->twin ? shown(&old_path, change->twin) : NULL,
        .status = change->twin ? "renamed"
                  : !old->mode ? "added"
                  : !new->mode ? "deleted"
                               : "modified",
        .patch = hutch__buf_text(&patch->text),
        .old_size_bytes = old->size,
        .new_size_bytes = new->size,
        .added_lines = patch->added_lines,
        .removed_lines = patch->removed_lines,
        .old_type = type_of(old->mode),
        .new_type = type_of(new->mode),
        .old_mode = old->mode & 0777,
        .new_mode = new->mode & 0777,
        .conflicts = is_diff && (change->conflicts || (change->twin && change->twin->conflicts)),
        .is_binary = old->is_binary || new->is_binary || patch->is_too_large,
        .is_too_large = patch->is_too_large,
    };
    if (path.failed || old_path.failed)
        return hutch__fail_memory(err);
    options->on_change(options->user_data, &told);
    return 0;
}

int hutch__report(const struct hutch__review *review, struct hutch__changes *changes, bool is_diff,
                  hutch_error **err)
{
    for (size_t i = 0; review->options->on_change && i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (change->twin && !change->new.mode)
            continue;
        bool is_implied = hutch__changes_go_below(changes, i);
        struct hutch__patch patch = { 0 };
        int r =
            is_diff ? hutch__patch_make(change, is_implied, review->timeout_ms, &patch, err) : 0;
        r = r < 0 ? r : tell(review->options, change, &patch, is_diff, err);
        hutch__buf_clear(&patch.text);
        HUTCH_TRY(r);
    }
    return 0;
}
