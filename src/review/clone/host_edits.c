#include "review/clone/host_edits.h"

#include <string.h>

#include "base/text.h"
#include "review/git/worktree.h"

void hutch__host_edits_clear(struct hutch__host_edits *edits)
{
    hutch__changes_clear(&edits->unreviewed);
    hutch__findings_clear(&edits->reviewed);
    hutch__words_clear(&edits->moved);
    *edits = (struct hutch__host_edits){ .volume = edits->volume,
                                         .follows_discard = edits->follows_discard };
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

static int is_changed_in_sandbox(struct hutch__volume *volume, const struct hutch__omission *tree,
                                 bool *out, hutch_error **err)
{
    HUTCH_AUTO_FINDINGS(inside);
    HUTCH_TRY(hutch__scan_all_of(volume, HUTCH_IN_CLONE, tree->path, &inside, err));
    *out = has_edits(&inside, tree);
    for (size_t i = 0; i < inside.omissions.count; i++)
        if (inside.omissions.items[i].reason == HUTCH_OMITTED_UNREADABLE)
            *out = true;
    return 0;
}

/* A discard has given a .git the host's refs, so it must get the host's objects too, even if a git
 * in the sandbox has written to it meanwhile. */
static bool is_discarded(const struct hutch__host_edits *edits, const char *git_path)
{
    return edits->follows_discard && !edits->volume->review->options->exclude &&
           hutch__selection_covers(&edits->volume->selection, git_path);
}

/* The reflog of HEAD records each of its moves. Without one, any branch may be HEAD's. */
static bool moves_head(const struct hutch__volume *volume, const char *git_path,
                       const struct hutch__changes *changes)
{
    struct hutch__entry reflog;
    bool has_reflog =
        hutch__entries_find(&volume->base, hutch__path("%s/logs/HEAD", git_path).text, &reflog);
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->items[i].path + strlen(git_path);
        bool is_of_other_checkout =
            strstr(path, "/refs/remotes/") || hutch__text_starts_with(path, "/worktrees/");
        if ((hutch__text_ends_with(path, "/HEAD") && !is_of_other_checkout) ||
            (!has_reflog && (strstr(path, "/refs/heads/") || strstr(path, "/reftable/"))))
            return true;
    }
    return false;
}

/* Adds the host's edits of the tree to those that are taken, unless the sandbox has some too. A
 * repository that therefore cannot follow the host's HEAD is added to `diverged`. */
static int list_unreviewed_tree(struct hutch__host_edits *edits, const struct hutch__omission *tree,
                                struct hutch__words *diverged, hutch_error **err)
{
    HUTCH_AUTO_FINDINGS(on_host);
    HUTCH_TRY(hutch__scan_all_of(edits->volume, HUTCH_IN_PROJECT, tree->path, &on_host, err));
    if (!has_edits(&on_host, tree))
        return 0;
    bool is_git = tree->reason == HUTCH_OMITTED_GIT;
    bool stays = false;
    if (!is_git || !is_discarded(edits, tree->path))
        HUTCH_TRY(is_changed_in_sandbox(edits->volume, tree, &stays, err));
    if (is_git && tree->is_in_tree && moves_head(edits->volume, tree->path, &on_host.changes)) {
        size_t length = (size_t)(hutch__path_last_name(tree->path) - tree->path);
        hutch__words_add(stays ? diverged : &edits->moved, "%.*s", length ? (int)length - 1 : 0,
                         tree->path);
    }
    for (size_t i = 0; !stays && i < on_host.changes.count; i++) {
        const struct hutch__change *change = &on_host.changes.items[i];
        HUTCH_TRY(hutch__changes_append(&edits->unreviewed, *change, change->path, err));
    }
    return 0;
}

static int list_private_repository(struct hutch__host_edits *edits, struct hutch__words *diverged,
                                   hutch_error **err)
{
    struct hutch__repository repository = hutch__volume_repository(edits->volume, "");
    struct hutch__worktree_changes changes;
    HUTCH_TRY(hutch__worktree_find_changes(&repository, &changes, err));
    if (changes.has_host_moved_head)
        hutch__words_add(changes.has_sandbox_changed_git ? diverged : &edits->moved, "%s", "");
    return 0;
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

/* Drops the edits in each of these repositories. With the host's files but its own HEAD, git in the
 * sandbox would take the host's commits for uncommitted edits, which a reset reverts. With the
 * host's HEAD but one file of its own, the next commit would revert the host's edit of that file.
 */
static int hold_back(struct hutch__host_edits *edits, const struct hutch__words *repositories,
                     bool is_for_conflict, hutch_error **err)
{
    hutch_error **warning = edits->volume->review->warning;
    HUTCH_AUTO_FREE const char **directories = hutch__words_array(repositories);
    if (!directories)
        return hutch__fail_memory(err);
    for (const char **directory = directories; *directory; directory++) {
        if (!**directory)
            edits->keeps_private_repository = true;
        drop_changes_in(&edits->unreviewed, *directory);
        if (!drop_changes_in(&edits->reviewed.changes, *directory))
            continue;
        if (is_for_conflict)
            hutch__error_set(warning, HUTCH_ECONFLICT, 0,
                             HUTCH_PHRASE_STALE
                             "commits while its edits conflict "
                             "with them; `hutch diff` shows where, and an apply or a discard of "
                             "those files resolves it");
        else
            hutch__error_set(warning, HUTCH_ECONFLICT, 0,
                             HUTCH_PHRASE_STALE
                             "edits, because " HUTCH_PHRASE_GIT_DIVERGED
                             "; an apply still merges, and `hutch discard ID "
                             "%.300s%s.git` gives it the host's commits in place of its own",
                             *directory, **directory ? "/" : "");
    }
    return 0;
}

int hutch__host_edits_list(struct hutch__host_edits *edits, const struct hutch__words *conflicting,
                           hutch_error **err)
{
    struct hutch__scan scan = { .volume = edits->volume,
                                .tree = HUTCH_IN_PROJECT,
                                .reading = HUTCH_READ_STORE_SMALL };
    HUTCH_TRY(hutch__volume_forget_rules(edits->volume, err));
    HUTCH_TRY(hutch__scan(&scan, &edits->reviewed, err));
    HUTCH_AUTO_WORDS(diverged);
    const struct hutch__omissions *omissions = &edits->reviewed.omissions;
    for (size_t i = 0; i < omissions->count; i++) {
        const struct hutch__omission *tree = &omissions->items[i];
        bool is_unreviewed =
            tree->reason == HUTCH_OMITTED_IGNORED || tree->reason == HUTCH_OMITTED_GIT;
        /* A directory that has replaced a reviewed file waits for the next refresh. */
        if (is_unreviewed && !hutch__changes_find(&edits->reviewed.changes, tree->path))
            HUTCH_TRY(list_unreviewed_tree(edits, tree, &diverged, err));
    }
    if (edits->volume->has_private_repository)
        HUTCH_TRY(list_private_repository(edits, &diverged, err));
    HUTCH_TRY(hold_back(edits, &diverged, false, err));
    return hold_back(edits, conflicting, true, err);
}

int hutch__host_edits_find_conflicts(const struct hutch__host_edits *edits,
                                     struct hutch__words *out, hutch_error **err)
{
    const struct hutch__changes *changes = &edits->reviewed.changes;
    HUTCH_AUTO_FREE const char **directories = hutch__words_array(&edits->moved);
    if (!directories)
        return hutch__fail_memory(err);
    for (const char **directory = directories; *directory; directory++) {
        const char *path = NULL;
        for (size_t i = 0; !path && i < changes->count; i++)
            if (changes->items[i].is_unmerged &&
                hutch__path_is_in_tree(changes->items[i].path, *directory))
                path = changes->items[i].path;
        if (!path)
            continue;
        if (!is_discarded(edits, hutch__path("%s%s.git", *directory, **directory ? "/" : "").text))
            hutch__words_add(out, "%s", *directory);
        else
            hutch__error_set(edits->volume->review->warning, HUTCH_ECONFLICT, 0,
                             "'%.300s' conflicts with the host's commits and stays as the sandbox "
                             "has it; apply or discard it before the sandbox commits it",
                             path);
    }
    return 0;
}

int hutch__host_has_moved_head(struct hutch__volume *volume, bool *out, hutch_error **err)
{
    if (volume->has_private_repository) {
        struct hutch__repository repository = hutch__volume_repository(volume, "");
        struct hutch__worktree_changes changes;
        HUTCH_TRY(hutch__worktree_find_changes(&repository, &changes, err));
        *out = changes.has_host_moved_head;
        return 0;
    }
    HUTCH_AUTO_FINDINGS(on_host);
    HUTCH_TRY(hutch__scan_all_of(volume, HUTCH_IN_PROJECT, ".git", &on_host, err));
    *out = moves_head(volume, ".git", &on_host.changes);
    return 0;
}
