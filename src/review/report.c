#include "review/report.h"

#include "review/patch.h"

/* To learn whether an omitted directory has changed, this many of its entries are looked at, and
 * this many in all. Otherwise a diff would take as long as a walk of node_modules. */
enum { ENTRIES_PER_OMISSION = 300, ENTRIES_FOR_ALL_OMISSIONS = 3000 };

static hutch_file_type type_of(mode_t mode)
{
    if (!mode)
        return 0;
    if (S_ISREG(mode))
        return HUTCH_TYPE_FILE;
    if (S_ISDIR(mode))
        return HUTCH_TYPE_DIRECTORY;
    return S_ISLNK(mode) ? HUTCH_TYPE_LINK : HUTCH_TYPE_OTHER;
}

static const char *status_of(const struct hutch__change *change)
{
    if (change->rename_partner)
        return "renamed";
    if (!change->old.mode)
        return "added";
    return change->new.mode ? "modified" : "deleted";
}

static const char *public_path(struct hutch__buf *out, const struct hutch__change *change)
{
    hutch__buf_printf(out, "%s", change->volume->diff_prefix);
    hutch__path_push(out, change->path);
    return hutch__buf_text(out);
}

static int report_change(const hutch_review_options *options, const struct hutch__change *change,
                         const struct hutch__patch *patch, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf old_path = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf host_path = { 0 };
    const struct hutch__change on_host = { .volume = change->volume,
                                           .path = change->path_in_target };
    const struct hutch__change *renamed_from = change->rename_partner;
    const struct hutch__side *old = renamed_from ? &renamed_from->old : &change->old;
    const struct hutch__side *new = &change->new;
    hutch_change reported = {
        .path = public_path(&path, change),
        .old_path = renamed_from ? public_path(&old_path, renamed_from) : NULL,
        .status = status_of(change),
        .patch = hutch__buf_text(&patch->text),
        .old_size_bytes = old->size,
        .new_size_bytes = new->size,
        .added_lines = patch->added_lines,
        .removed_lines = patch->removed_lines,
        .old_type = type_of(old->mode),
        .new_type = type_of(new->mode),
        .old_mode = old->mode & 0777,
        .new_mode = new->mode & 0777,
        .conflicts = hutch__change_conflicts(change),
        .merges = change->merges,
        .host_path = on_host.path ? public_path(&host_path, &on_host) : NULL,
        .is_binary = old->is_binary || new->is_binary || patch->is_too_large,
        .is_too_large = patch->is_too_large,
    };
    if (path.failed || old_path.failed || host_path.failed || patch->text.failed)
        return hutch__fail_memory(err);
    options->on_change(options->user_data, &reported);
    return 0;
}

/* A rename is reported once, under its new name, unless the host has only one half of it. */
static bool is_reported(struct hutch__change *change, bool has_child)
{
    struct hutch__change *partner = change->rename_partner;
    if (partner && partner->is_in_target != change->is_in_target) {
        partner->rename_partner = NULL;
        change->rename_partner = NULL;
    }
    if (change->is_in_target || (change->rename_partner && !change->new.mode))
        return false;
    /* As in git, a directory goes without saying if its files come or go. */
    bool is_implied = (!change->old.mode && change->new.mode == (S_IFDIR | 0755)) ||
                      (S_ISDIR(change->old.mode) && !change->new.mode);
    return !is_implied || !has_child || change->conflicts;
}

static int report(const struct hutch__pending *pending, bool has_patches, hutch_error **err)
{
    const hutch_review_options *options = pending->review->options;
    hutch__review_unlock(pending->review);
    for (size_t i = 0; options->on_change && i < pending->review->count; i++) {
        const struct hutch__changes *changes = &pending->volumes[i].changes;
        for (size_t k = 0; k < changes->count; k++) {
            bool has_child = hutch__changes_has_child(changes, k);
            if (!is_reported(&changes->items[k], has_child))
                continue;
            HUTCH_AUTO_PATCH(patch);
            if (has_patches)
                HUTCH_TRY(hutch__patch_make(&patch, &changes->items[k], has_child, err));
            HUTCH_TRY(report_change(options, &changes->items[k], &patch, err));
        }
    }
    for (size_t i = 0; options->on_change && i < pending->writes.count; i++) {
        const struct hutch__write *write = &pending->writes.items[i];
        if (!write->is_other_name)
            continue;
        struct hutch__change change = {
            .volume = write->volume, .path = write->path, .old = write->old, .new = write->new
        };
        HUTCH_AUTO_PATCH(patch);
        if (has_patches)
            hutch__patch_note_other_name(&patch, &change);
        HUTCH_TRY(report_change(options, &change, &patch, err));
    }
    return 0;
}

int hutch__report_diff(const struct hutch__pending *pending, hutch_error **err)
{
    return report(pending, true, err);
}

int hutch__report_list(const struct hutch__pending *pending, hutch_error **err)
{
    return report(pending, false, err);
}

static int report_omission(struct hutch__volume *volume, const struct hutch__omission *omission,
                           size_t *budget, hutch_error **err)
{
    static const char *const reasons[] = { [HUTCH_OMITTED_IGNORED] = "ignored",
                                           [HUTCH_OMITTED_EXCLUDED] = "excluded",
                                           [HUTCH_OMITTED_GIT] = "git",
                                           [HUTCH_OMITTED_MOUNT] = "mount" };
    if (omission->reason >= HUTCH_COUNT(reasons))
        return 0;
    size_t share = HUTCH_MIN(*budget, ENTRIES_PER_OMISSION);
    *budget -= share;
    bool may_have_changed = !omission->is_directory || omission->needs_no_check ||
                            hutch__may_have_changed(volume, omission->path, &share);
    *budget += share;
    if (!may_have_changed)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    public_path(&path, &(struct hutch__change){ .volume = volume, .path = omission->path });
    hutch__buf_printf(&path, "%s", omission->is_directory ? "/" : "");
    if (path.failed)
        return hutch__fail_memory(err);
    const hutch_review_options *options = volume->review->options;
    options->on_left_out(options->user_data, path.data, reasons[omission->reason]);
    return 0;
}

int hutch__report_omissions(const struct hutch__pending *pending, hutch_error **err)
{
    const struct hutch__review *review = pending->review;
    size_t budget = ENTRIES_FOR_ALL_OMISSIONS;
    for (size_t i = 0; review->options->on_left_out && i < review->count; i++) {
        const struct hutch__omissions *omissions = &pending->volumes[i].omissions;
        for (size_t k = 0; k < omissions->count; k++)
            HUTCH_TRY(report_omission(&review->volumes[i], &omissions->items[k], &budget, err));
    }
    return 0;
}
