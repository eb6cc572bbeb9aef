/* A discard gives the sandbox the host's present version of the paths that it has changed. */
#include <string.h>

#include "base/text.h"
#include "review/clone/checkout.h"
#include "review/clone/refresh.h"
#include "review/git/worktree.h"
#include "review/merge/target.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/scan/renames.h"
#include "review/store/history.h"
#include "review/store/objects.h"
#include "review/user_paths.h"

/* Plans the writes, and fills in what the base is to have for each change. */
static int plan(struct hutch__changes *changes, struct hutch__entry *bases,
                struct hutch__writes *writes, hutch_error **err)
{
    struct hutch__volume *volume = changes->items[0].volume;
    HUTCH_AUTO_TARGET clone = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_STORE);
    HUTCH_AUTO_TARGET project = hutch__target_of(volume, HUTCH_IN_PROJECT, HUTCH_READ_HASH);
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        project.reading = change->is_unreviewed ? HUTCH_READ_HASH : HUTCH_READ_STORE_SMALL;
        struct hutch__write on_host;
        HUTCH_TRY(hutch__target_look(&project, change->path, &on_host, err));
        if (hutch__side_has_content(&on_host.old) && !hutch__side_is_hashed(&on_host.old)) {
            project.reading = HUTCH_READ_HASH;
            HUTCH_TRY(hutch__target_look(&project, change->path, &on_host, err));
        }
        if (hutch__is_transient(change->path))
            on_host.old = (struct hutch__side){ 0 };
        bases[i] = (struct hutch__entry){ .path = change->path, .side = on_host.old };
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&clone, change->path, &write, err));
        write.new = on_host.old;
        write.origin = change;
        write.may_make_room = true;
        if (hutch__side_has_content(&write.old) &&
            !hutch__object_exists(volume->review, &write.old))
            hutch__error_set(volume->review->warning, HUTCH_ENO_SPACE, 0, HUTCH_FULL_DISK_WARNING);
        change->is_in_target = hutch__sides_equal(&write.old, &write.new);
        if (!change->is_in_target)
            HUTCH_TRY(hutch__writes_append(writes, write, change->path, err));
    }
    HUTCH_TRY(hutch__writes_complete(writes, 0, HUTCH_IN_CLONE, err));
    if (writes->blocked_path)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the sandbox has something in the way of '%.300s', so nothing was "
                           "discarded; that is a file above it, or a directory with other files; "
                           "discard that too, with --ignored if it is ignored",
                           writes->blocked_path);
    return 0;
}

/* Appends the deltas of what was done, also after a failure. */
static int take_host_versions(struct hutch__changes *changes, struct hutch__deltas *deltas,
                              hutch_error **err)
{
    if (!changes->count)
        return 0;
    struct hutch__volume *volume = changes->items[0].volume;
    HUTCH_AUTO_WRITES(writes);
    HUTCH_AUTO_FREE struct hutch__entry *bases = calloc(changes->count, sizeof(*bases));
    if (!bases)
        return hutch__fail_memory(err);
    HUTCH_TRY(plan(changes, bases, &writes, err));
    if (volume->review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    int r = hutch__checkout(&writes, deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->is_unmerged)
            continue;
        HUTCH_TRY(hutch__change_move_base(change, &bases[i], deltas, err));
    }
    return r;
}

/* A repository that was made for the clone is not in the base, so it is made anew. */
static int reset_private_repository(struct hutch__volume *volume, hutch_error **err)
{
    const hutch_review_options *options = volume->review->options;
    if (!volume->has_private_repository || !hutch__selection_covers(&volume->selection, ".git"))
        return 0;
    HUTCH_AUTO(hutch__rules) rules = NULL;
    enum hutch__verdict verdict;
    HUTCH_TRY(hutch__volume_make_rules(volume, options->exclude, &rules, err));
    HUTCH_TRY(hutch__rules_judge(rules, ".git", true, &verdict, err));
    if (verdict == HUTCH_VERDICT_EXCLUDED || options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
    hutch__commits_find_new(&repository, &where, NULL);
    HUTCH_TRY(hutch__worktree_copy_repository(&repository, err));
    if (where.length)
        hutch__error_set(volume->review->warning, HUTCH_EUNAPPLIED, 0,
                         "the commits on %.300s are discarded too; an undo does not bring them "
                         "back, but `git fsck --lost-found` in the sandbox finds them",
                         hutch__buf_text(&where));
    return 0;
}

/* An unread file that was only touched would count as changed by its stamp, and keep the host's
 * edits from its tree. So the base learns its hash. */
static int settle_touched(const struct hutch__changes *touched, struct hutch__deltas *deltas,
                          hutch_error **err)
{
    for (size_t i = 0; i < touched->count; i++) {
        const struct hutch__change *change = &touched->items[i];
        struct hutch__entry entry;
        hutch__entries_find(&change->volume->base, change->path, &entry);
        if (hutch__side_is_hashed(&entry.side))
            continue;
        entry.side = change->new;
        entry.stamps[HUTCH_IN_CLONE] = change->stamp;
        HUTCH_TRY(hutch__change_move_base(change, &entry, deltas, err));
    }
    return 0;
}

/* Whether git reads this file of a .git to find the commit that HEAD names. */
static bool decides_head(const char *path)
{
    return !strstr(path, "/logs/") &&
           (hutch__text_ends_with(path, "/HEAD") || hutch__text_ends_with(path, "/packed-refs") ||
            strstr(path, "/refs/heads/"));
}

/* The host's own edits of a .git arrive after the discard, and no undo takes them back. An undo
 * would then pair the sandbox's earlier index with the host's HEAD, and the sandbox's next commit
 * would revert the host's commits. So the files that move HEAD become a part of the discard. */
static int add_hosts_moves_of_head(struct hutch__volume *volume, struct hutch__changes *changes,
                                   hutch_error **err)
{
    bool has_git = false;
    for (size_t i = 0; i < changes->count; i++)
        has_git = has_git || hutch__path_is_in_tree(changes->items[i].path, ".git");
    if (!has_git || volume->review->options->exclude ||
        !hutch__selection_covers(&volume->selection, ".git"))
        return 0;
    HUTCH_AUTO_FINDINGS(on_host);
    HUTCH_TRY(hutch__scan_all_of(volume, HUTCH_IN_PROJECT, ".git", &on_host, err));
    struct hutch__changes *moves = &on_host.changes;
    for (size_t i = 0; i < moves->count; i++) {
        struct hutch__change *change = &moves->items[i];
        change->is_unreviewed = true;
        if (!decides_head(change->path) || hutch__changes_find(changes, change->path))
            free(HUTCH_TAKE(change->path));
    }
    hutch__changes_compact(moves);
    for (size_t i = 0; i < moves->count; i++)
        HUTCH_TRY(hutch__changes_append(changes, moves->items[i], moves->items[i].path, err));
    hutch__changes_sort(changes);
    return 0;
}

static int discard_volume(struct hutch__volume *volume, struct hutch__findings *findings,
                          struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_TRY(settle_touched(&findings->touched, deltas, err));
    HUTCH_TRY(add_hosts_moves_of_head(volume, &findings->changes, err));
    HUTCH_TRY(take_host_versions(&findings->changes, deltas, err));
    return reset_private_repository(volume, err);
}

/* Turns a change below a .git into one of that directory. Returns false for any other. */
static bool sum_up_as_git(struct hutch__change *change)
{
    for (char *slash = strchr(change->path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (hutch__is_under_git(change->path)) {
            change->old = change->new = (struct hutch__side){ .mode = S_IFDIR | 0755 };
            return true;
        }
        *slash = '/';
    }
    return false;
}

/* Leaves only what is to be listed: the changes that were really discarded, and each .git once. */
static void keep_discarded(struct hutch__changes *changes, hutch_error **warning)
{
    const char *previous = "";
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (change->is_unmerged)
            hutch__error_set(warning, HUTCH_ECONFLICT, 0,
                             "'%.300s' was written during the discard, and so is still changed",
                             change->path);
        if (change->is_unmerged || change->is_in_target ||
            (sum_up_as_git(change) && strcmp(change->path, previous) == 0))
            free(HUTCH_TAKE(change->path));
        else
            previous = change->path;
    }
    hutch__changes_compact(changes);
}

int hutch__review_discard(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_AUTO_PENDING(pending);
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_TRY(hutch__lock_projects_to_read(review, &lock, err));
    HUTCH_TRY(hutch__select_paths_to_discard(review, err));
    HUTCH_TRY(hutch__pending_list(review, HUTCH_TO_DISCARD, &pending, err));
    int r = 0;
    for (size_t i = 0; r == 0 && i < review->count; i++)
        r = discard_volume(&review->volumes[i], &pending.volumes[i], &deltas, err);
    if (review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return r;
    /* What was done before a failure is recorded too. */
    hutch__history_commit(review, HUTCH_STEP_DISCARD, "hutch discard", &deltas, NULL);
    HUTCH_TRY(r);
    hutch__refresh_after_discard(review);
    hutch__project_lock_release(&lock);
    for (size_t i = 0; i < review->count; i++) {
        keep_discarded(&pending.volumes[i].changes, review->warning);
        /* After a failure, a rename is merely listed as a deletion and an addition. */
        hutch__find_renames(&pending.volumes[i].changes, HUTCH_IN_CLONE, NULL);
    }
    HUTCH_TRY(hutch__report_list(&pending, err));
    return hutch__report_omissions(&pending, err);
}
