#include "review/clone/refresh.h"

#include <string.h>

#include "base/text.h"
#include "review/clone/checkout.h"
#include "review/git/worktree.h"
#include "review/merge/plan.h"
#include "review/merge/target.h"
#include "review/scan/renames.h"
#include "review/scan/scan.h"
#include "review/store/history.h"
#include "review/store/objects.h"

/* The host's edits of one volume. */
struct edits {
    struct hutch__volume *volume;
    struct hutch__findings reviewed;
    struct hutch__changes unreviewed; /* in the trees that are taken whole */
    bool follows_discard;
    struct hutch__writes writes;
};

static void edits_clear(struct edits *edits)
{
    hutch__writes_clear(&edits->writes);
    hutch__changes_clear(&edits->unreviewed);
    hutch__findings_clear(&edits->reviewed);
}

/* Even `git status` rewrites the index, so that alone is no edit of a repository. */
static bool has_edits(const struct hutch__findings *findings, const struct hutch__omission *tree)
{
    for (size_t i = 0; i < findings->changes.count; i++)
        if (tree->reason != HUTCH_OMITTED_GIT ||
            strcmp(hutch__path_last_name(findings->changes.items[i].path), "index") != 0)
            return true;
    return false;
}

static bool has_unreadable_part(const struct hutch__findings *findings)
{
    for (size_t i = 0; i < findings->omissions.count; i++)
        if (findings->omissions.items[i].reason == HUTCH_OMITTED_UNREADABLE)
            return true;
    return false;
}

/* A discard has given a .git the host's refs, so it must get the host's objects too, even if a git
 * in the sandbox has written to it meanwhile. */
static bool is_discarded(const struct edits *edits, const char *git_path)
{
    return edits->follows_discard && !edits->volume->review->options->exclude &&
           hutch__selection_covers(&edits->volume->selection, git_path);
}

static bool moves_head(const struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->items[i].path;
        bool is_head = hutch__text_ends_with(path, "/HEAD") && !strstr(path, "/refs/remotes/");
        if (is_head || strstr(path, "/refs/heads/") || strstr(path, "/reftable/"))
            return true;
    }
    return false;
}

/* Returns how many changes it has dropped. */
static size_t drop_changes_in(struct hutch__changes *changes, const char *directory)
{
    size_t count = changes->count;
    for (size_t i = 0; i < count; i++)
        if (hutch__path_is_in_tree(changes->items[i].path, directory))
            free(HUTCH_TAKE(changes->items[i].path));
    hutch__changes_compact(changes);
    return count - changes->count;
}

/* With the host's files but its own HEAD, git in the sandbox would take the host's commits for
 * uncommitted edits. The agent would then commit them as its own, or revert them with a reset. */
static void hold_back(struct edits *edits, const char *directory)
{
    drop_changes_in(&edits->unreviewed, directory);
    if (drop_changes_in(&edits->reviewed.changes, directory))
        hutch__error_set(
            edits->volume->review->warning, HUTCH_ECONFLICT, 0,
            "the sandbox does not get the host's edits, because both have changed the "
            "git repository; an apply still merges, and `hutch discard ID %.300s%s.git` "
            "gives it the host's commits in place of its own",
            directory, *directory ? "/" : "");
}

/* Adds the host's edits of the tree to those that are taken, unless the sandbox has some too. In
 * that case it appends the directory of a repository whose HEAD the host has moved to `diverged`.
 */
static int list_unreviewed_tree(struct edits *edits, const struct hutch__omission *tree,
                                struct hutch__buf *diverged, hutch_error **err)
{
    HUTCH_AUTO_FINDINGS(on_host);
    HUTCH_TRY(hutch__scan_all_of(edits->volume, HUTCH_IN_PROJECT, tree->path, &on_host, err));
    if (!has_edits(&on_host, tree))
        return 0;
    HUTCH_AUTO_FINDINGS(inside);
    HUTCH_TRY(hutch__scan_all_of(edits->volume, HUTCH_IN_CLONE, tree->path, &inside, err));
    bool is_git = tree->reason == HUTCH_OMITTED_GIT;
    if ((has_edits(&inside, tree) || has_unreadable_part(&inside)) &&
        !(is_git && is_discarded(edits, tree->path))) {
        if (is_git && tree->is_in_tree && moves_head(&on_host.changes)) {
            size_t length = (size_t)(hutch__path_last_name(tree->path) - tree->path);
            hutch__buf_printf(diverged, "%.*s%c", length ? (int)length - 1 : 0, tree->path, '\0');
        }
        return diverged->failed ? hutch__fail_memory(err) : 0;
    }
    for (size_t i = 0; i < on_host.changes.count; i++) {
        const struct hutch__change *change = &on_host.changes.items[i];
        HUTCH_TRY(hutch__changes_append(&edits->unreviewed, *change, change->path, err));
    }
    return 0;
}

static int list_unreviewed(struct edits *edits, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf diverged = { 0 };
    const struct hutch__omissions *omissions = &edits->reviewed.omissions;
    for (size_t i = 0; i < omissions->count; i++) {
        const struct hutch__omission *tree = &omissions->items[i];
        bool is_unreviewed =
            tree->reason == HUTCH_OMITTED_IGNORED || tree->reason == HUTCH_OMITTED_GIT;
        /* A directory that has replaced a reviewed file waits for the next refresh. */
        if (is_unreviewed && !hutch__changes_find(&edits->reviewed.changes, tree->path))
            HUTCH_TRY(list_unreviewed_tree(edits, tree, &diverged, err));
    }
    for (size_t offset = 0; offset < diverged.length; offset += strlen(diverged.data + offset) + 1)
        hold_back(edits, diverged.data + offset);
    bool has_diverged = false;
    struct hutch__repository repository = hutch__volume_repository(edits->volume, "");
    if (edits->volume->has_private_repository)
        HUTCH_TRY(hutch__worktree_has_diverged(&repository, &has_diverged, err));
    if (has_diverged)
        hold_back(edits, "");
    return 0;
}

static int plan_unreviewed(struct edits *edits, hutch_error **err)
{
    HUTCH_AUTO_TARGET target = hutch__target_of(edits->volume, HUTCH_IN_CLONE, HUTCH_READ_NOTHING);
    for (size_t i = 0; i < edits->unreviewed.count; i++) {
        struct hutch__change *change = &edits->unreviewed.items[i];
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&target, change->path, &write, err));
        write.new = change->new;
        write.origin = change;
        HUTCH_TRY(hutch__writes_append(&edits->writes, write, change->path, err));
    }
    return 0;
}

static int plan(struct edits *edits, hutch_error **err)
{
    struct hutch__scan scan = { .volume = edits->volume,
                                .tree = HUTCH_IN_PROJECT,
                                .reading = HUTCH_READ_STORE_SMALL };
    HUTCH_TRY(hutch__volume_forget_rules(edits->volume, err));
    HUTCH_TRY(hutch__scan(&scan, &edits->reviewed, err));
    HUTCH_TRY(list_unreviewed(edits, err));
    struct hutch__changes *changes = &edits->reviewed.changes;
    HUTCH_TRY(hutch__find_renames(changes, HUTCH_IN_PROJECT, err));
    HUTCH_TRY(
        hutch__plan_merge(changes, HUTCH_IN_CLONE, HUTCH_ON_CONFLICT_LEAVE, &edits->writes, err));
    /* The view will name each merged text, and an undo may need it. */
    for (size_t i = 0; i < edits->writes.count; i++) {
        const struct hutch__write *write = &edits->writes.items[i];
        if (write->has_text &&
            !hutch__object_store_text(edits->volume->review, &write->new, &write->text))
            return hutch__fail_errno(err, "cannot store '%.300s'", write->path);
    }
    HUTCH_TRY(plan_unreviewed(edits, err));
    return hutch__writes_complete(&edits->writes, 0, HUTCH_IN_CLONE, err);
}

/* The base follows the host wherever the clone now has the host's edit. */
static int add_base_deltas(const struct edits *edits, const struct hutch__changes *changes,
                           struct hutch__deltas *deltas, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->is_unmerged || (change->rename_partner && change->rename_partner->is_unmerged))
            continue;
        struct hutch__entry entry = { .path = change->path,
                                      .side = change->new,
                                      .stamps[HUTCH_IN_PROJECT] = change->stamp };
        const struct hutch__write *write =
            hutch__writes_find(&edits->writes, 0, edits->writes.count, change->path);
        if (write && hutch__sides_equal(&write->new, &change->new))
            entry.stamps[HUTCH_IN_CLONE] = write->written_stamp;
        HUTCH_TRY(hutch__deltas_add_base(deltas, edits->volume, &entry, err));
    }
    return 0;
}

static bool is_unread(const struct hutch__side *side)
{
    return hutch__side_has_content(side) && !hutch__side_is_hashed(side);
}

static int refresh_volume(struct hutch__volume *volume, bool follows_discard,
                          struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_CLEANUP(edits_clear)
    struct edits edits = { .volume = volume, .follows_discard = follows_discard };
    HUTCH_TRY(plan(&edits, err));
    size_t first = deltas->count;
    int r = hutch__checkout(&edits.writes, deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    HUTCH_TRY(add_base_deltas(&edits, &edits.reviewed.changes, deltas, err));
    HUTCH_TRY(add_base_deltas(&edits, &edits.unreviewed, deltas, err));
    for (size_t i = first; i < deltas->count; i++) {
        struct hutch__delta *delta = &deltas->items[i];
        delta->is_unrecorded = is_unread(&delta->before) || is_unread(&delta->after) ||
                               hutch__changes_find(&edits.unreviewed, delta->path);
    }
    for (size_t i = 0; i < edits.reviewed.touched.count; i++) {
        const struct hutch__change *touched = &edits.reviewed.touched.items[i];
        struct hutch__entry entry;
        hutch__entries_find(&volume->base, touched->path, &entry);
        if (entry.stamps[HUTCH_IN_PROJECT] == touched->stamp)
            continue;
        entry.stamps[HUTCH_IN_PROJECT] = touched->stamp;
        HUTCH_TRY(hutch__deltas_add_base(deltas, volume, &entry, err));
    }
    if (r < 0 || !volume->has_private_repository)
        return r;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    return hutch__worktree_refresh_repository(&repository, err);
}

static void refresh(struct hutch__review *review, bool follows_discard)
{
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_AUTO(hutch_error) problem = NULL;
    for (size_t i = 0; !problem && i < review->count; i++)
        refresh_volume(&review->volumes[i], follows_discard, &deltas, &problem);
    hutch__history_commit(review, HUTCH_STEP_HOST, "the host's edits", &deltas, &problem);
    if (problem)
        hutch__error_set(review->warning, HUTCH_ESYSTEM, 0,
                         "the sandbox may lack some of the host's latest edits: %s",
                         hutch_error_message(problem));
}

void hutch__refresh(struct hutch__review *review)
{
    refresh(review, false);
}

void hutch__refresh_after_discard(struct hutch__review *review)
{
    refresh(review, true);
}

/* Once the base has no .git either, the host's is a new tree, which a refresh takes whole. */
static int copy_repository_again(struct hutch__volume *volume, bool *was_there, hutch_error **err)
{
    HUTCH_AUTO_DELTAS(deltas);
    size_t end = hutch__entries_seek_past(&volume->base, ".git");
    for (size_t offset = hutch__entries_seek(&volume->base, ".git"); offset < end;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&volume->base, offset, &entry);
        struct hutch__delta delta = { .place = HUTCH_DELTA_BASE, .volume = volume };
        HUTCH_TRY(hutch__deltas_add(&deltas, delta, entry.path, err));
        delta.place = HUTCH_DELTA_VIEW;
        HUTCH_TRY(hutch__deltas_add(&deltas, delta, entry.path, err));
    }
    *was_there = deltas.count > 0;
    if (!*was_there)
        return 0;
    HUTCH_TRY(hutch__deltas_commit(volume->review, &deltas, err));
    hutch__deltas_clear(&deltas);
    HUTCH_CLEANUP(edits_clear) struct edits edits = { .volume = volume };
    char name[] = ".git";
    struct hutch__omission tree = { .path = name, .reason = HUTCH_OMITTED_GIT };
    HUTCH_AUTO_BUF struct hutch__buf diverged = { 0 };
    HUTCH_TRY(list_unreviewed_tree(&edits, &tree, &diverged, err));
    HUTCH_TRY(plan_unreviewed(&edits, err));
    int r = hutch__checkout(&edits.writes, &deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    HUTCH_TRY(add_base_deltas(&edits, &edits.unreviewed, &deltas, err));
    HUTCH_TRY(hutch__deltas_commit(volume->review, &deltas, err));
    return r;
}

int hutch__restore_repository(struct hutch__volume *volume, hutch_error **err)
{
    struct stat status;
    if (!hutch__stat_entry(volume->clone, ".git", &status) || status.st_mode)
        return 0;
    bool was_there = true;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    if (volume->has_private_repository)
        HUTCH_TRY(hutch__worktree_copy_repository(&repository, err));
    else
        HUTCH_TRY(copy_repository_again(volume, &was_there, err));
    if (was_there)
        hutch__error_set(volume->review->warning, HUTCH_ENOT_FOUND, 0,
                         "the sandbox had deleted its .git, so it has the host's again, without "
                         "any commit that was made inside");
    return 0;
}
