#include "review/review.h"

#include <string.h>

#include "review/apply.h"
#include "review/layer.h"
#include "review/patch.h"
#include "review/plan.h"
#include "review/selection.h"

#define EACH_VOLUME(volume, review)                                                                \
    for (struct hutch__volume * (volume) = (review)->volumes;                                      \
         (volume) < (review)->volumes + (review)->count; (volume)++)

static int scan(const struct hutch__review *review, struct hutch__changes *changes,
                hutch_error **err)
{
    EACH_VOLUME(volume, review)
    HUTCH_TRY(hutch__changes_scan(changes, volume, false, err));
    return hutch__changes_pair(changes, err);
}

int hutch__review_check(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__select(review, NULL, false, err));
    EACH_VOLUME(volume, review)
    HUTCH_TRY(hutch__changes_scan(&changes, volume, true, err));
    return changes.count ? hutch__fail(err, HUTCH_EUNAPPLIED, "it has changes that are not applied")
                         : 0;
}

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
        .is_binary = old->is_binary || new->is_binary,
    };
    if (path.failed || old_path.failed)
        return hutch__fail_memory(err);
    options->on_change(options->user_data, &told);
    return 0;
}

static int report(const struct hutch__review *review, struct hutch__changes *changes,
                  bool with_patches, hutch_error **err)
{
    for (size_t i = 0; review->options->on_change && i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (change->twin && !change->new.mode)
            continue;
        bool is_implied = i + 1 < changes->count && change[1].volume == change->volume &&
                          hutch__path_within(change[1].path, change->path);
        struct hutch__patch patch = { 0 };
        int r = with_patches
                    ? hutch__patch_make(change, is_implied, review->timeout_ms, &patch, err)
                    : 0;
        r = r < 0 ? r : tell(review->options, change, &patch, with_patches, err);
        hutch__buf_clear(&patch.text);
        HUTCH_TRY(r);
    }
    return 0;
}

int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__select(review, review->options->paths, true, err));
    HUTCH_TRY(scan(review, &changes, err));
    HUTCH_TRY(report(review, &changes, true, err));
    if (digest)
        memcpy(digest, hutch__changes_digest(&changes).text, HUTCH_DIGEST_SIZE);
    return 0;
}

static int drop(const struct hutch__review *review, bool is_needed, hutch_error **err)
{
    size_t count = 0;
    EACH_VOLUME(volume, review)
    {
        const char *path;
        json_t *wanted;
        json_object_foreach(volume->wanted, path, wanted) {
            struct hutch__path trash = hutch__path("%s/%zu", review->trash, count++);
            int r =
                hutch__is_outermost(volume, path)
                    ? hutch__layer_drop(volume, path, trash.text, is_needed, is_needed ? err : NULL)
                    : 0;
            if (r < 0 && is_needed)
                return r;
        }
    }
    return 0;
}

static int renew(const struct hutch__review *review, hutch_error **err)
{
    EACH_VOLUME(volume, review)
    HUTCH_TRY(json_object_size(volume->wanted) ? hutch__baseline_renew(volume, err) : 0);
    return 0;
}

int hutch__review_discard(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__select(review, review->options->paths, true, err));
    HUTCH_TRY(drop(review, true, err));
    return renew(review, err);
}

/* The digest of all changes vouches for any part of them. */
static int check_digest(const struct hutch__review *review, const struct hutch__changes *chosen,
                        hutch_error **err)
{
    const char *expected = review->options->expected_digest;
    if (strcmp(hutch__changes_digest(chosen).text, expected) == 0)
        return 0;
    HUTCH_AUTO_CHANGES(all);
    if (review->options->paths) {
        HUTCH_TRY(hutch__select(review, NULL, false, err));
        HUTCH_TRY(scan(review, &all, err));
    }
    if (!all.count || strcmp(hutch__changes_digest(&all).text, expected) != 0)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the changes are not those of that digest, so nothing was applied; look "
                           "at `hutch diff` again");
    return hutch__select(review, review->options->paths, false, err);
}

/* The directories on the way to a wanted path keep their baseline, unless they were made here. */
static int note_made_directories(const struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++) {
        json_t *wanted = changes->items[i].volume->wanted;
        if (json_is_false(json_object_get(wanted, changes->items[i].path)) &&
            json_object_set_nocheck(wanted, changes->items[i].path, json_null()) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

int hutch__review_apply(const struct hutch__review *review, hutch_error **err)
{
    const hutch_review_options *options = review->options;
    json_auto_t *plan = NULL;
    HUTCH_TRY(hutch__plan_load(review->marker.text, &plan, err));
    bool resumes = json_object_size(plan);

    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__select(review, options->paths, !resumes, err));
    HUTCH_TRY(scan(review, &changes, err));
    if (options->expected_digest && !hutch__plan_covers(plan, &changes, options->expected_digest))
        HUTCH_TRY(check_digest(review, &changes, err));
    if (!(options->flags & HUTCH_APPLY_GIT))
        HUTCH_TRY(hutch__apply_check_git(&changes, err));
    HUTCH_TRY(hutch__apply_check_host(&changes, plan, err));

    HUTCH_TRY(hutch__plan_save(review->marker.text, plan, &changes, options->expected_digest, err));
    HUTCH_TRY(hutch__apply_write(&changes, err));
    /* The layer has the only other copy. */
    EACH_VOLUME(volume, review)
    if (syncfs(volume->host) < 0)
        return hutch__fail_errno(err, "cannot flush '%s'", volume->source);
    HUTCH_TRY(note_made_directories(&changes, err));
    HUTCH_TRY(renew(review, err));
    /* What stays in the layer equals the host's, and so is no change. */
    drop(review, false, NULL);
    if (!resumes || !options->paths)
        hutch__file_remove(review->marker.text);
    return report(review, &changes, false, err);
}
