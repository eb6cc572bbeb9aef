/* The calls that ask about the sandbox's commits: making a branch of them, and checking that the
 * host has all of the sandbox's work. */
#include <string.h>

#include "base/text.h"
#include "review/pending.h"
#include "review/recovery.h"
#include "review/review.h"
#include "review/saved/inherited.h"
#include "review/user_paths.h"

/* One volume, whose work is checked. */
struct check {
    const struct hutch__volume *volume;
    const char *verb; /* the one that would delete the work; NULL if none is about to */
    struct hutch__entries inherited; /* empty unless that work is safe elsewhere */
};

static void check_clear(struct check *check)
{
    hutch__entries_clear(&check->inherited);
}

/* Gives whether the volume has a change that neither the project nor a branch of it has. */
static int has_unsaved_changes(const struct check *check, const struct hutch__changes *changes,
                               bool *out, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **paths = calloc(changes->count + 1, sizeof(*paths));
    if (!paths)
        return hutch__fail_memory(err);
    size_t count = 0;
    *out = false;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->is_in_target ||
            hutch__inherited_has(&check->inherited, change->path, &change->new))
            continue;
        *out = true;
        if (hutch__side_has_content(&change->old) || hutch__side_has_content(&change->new))
            paths[count++] = change->path;
    }
    if (!count)
        return 0;
    struct hutch__repository repository = hutch__volume_repository(check->volume, "");
    bool are_in_branch = false;
    HUTCH_TRY(hutch__commits_hold_paths(&repository, paths, count, &are_in_branch, err));
    *out = !are_in_branch;
    return 0;
}

static int refuse_new_commits(const struct check *check, const struct hutch__omission *omission,
                              hutch_error **err)
{
    const struct hutch__volume *volume = check->volume;
    const char *name = hutch__path_last_name(omission->path);
    bool is_mounted = omission->reason == HUTCH_OMITTED_HIDDEN &&
                      !hutch__volume_has_own_git_at(volume, omission->path);
    if (!omission->is_in_tree || is_mounted || strcmp(name, ".git") != 0 ||
        hutch__inherited_has_git(&check->inherited, volume, omission->path))
        return 0;
    size_t length = name == omission->path ? 0 : (size_t)(name - omission->path) - 1;
    HUTCH_AUTO_FREE char *directory = strndup(omission->path, length);
    if (!directory)
        return hutch__fail_memory(err);
    struct hutch__repository repository = hutch__volume_repository(volume, directory);
    HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
    HUTCH_TRY(hutch__commits_find_new(&repository, &where, err));
    if (!where.length)
        return where.failed ? hutch__fail_memory(err) : 0;
    if (length)
        hutch__buf_printf(&where, " in '%.200s'", directory);
    if (!check->verb)
        return hutch__fail(err, HUTCH_EUNAPPLIED,
                           "the sandbox has commits that the host lacks, on %.500s",
                           hutch__buf_text(&where));
    return hutch__fail(
        err, HUTCH_EUNAPPLIED,
        "it has commits that the host lacks, on %.500s; keep them with `hutch apply --branch NAME` "
        "while they are its HEAD, discard them, or %s it with --force",
        hutch__buf_text(&where), check->verb);
}

/* An ignored directory may hold repositories of the user's, such as those of a meta-repository. */
static int refuse_commits_in_ignored(const struct check *check,
                                     const struct hutch__omission *ignored, hutch_error **err)
{
    const struct hutch__volume *volume = check->volume;
    if (ignored->reason != HUTCH_OMITTED_IGNORED || !ignored->is_in_tree)
        return 0;
    size_t end = hutch__entries_seek_past(&volume->base, ignored->path);
    for (size_t offset = hutch__entries_seek(&volume->base, ignored->path); offset < end;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&volume->base, offset, &entry);
        if (!S_ISDIR(entry.side.mode) || strcmp(hutch__path_last_name(entry.path), ".git") != 0)
            continue;
        HUTCH_AUTO_CURSOR(clone, volume->clone);
        struct hutch__found found;
        hutch__find(volume, &clone, entry.path, &found);
        struct hutch__omission git = { .path = (char *)entry.path,
                                       .reason = HUTCH_OMITTED_GIT,
                                       .is_in_tree = found.status.st_mode != 0 };
        HUTCH_TRY(refuse_new_commits(check, &git, err));
    }
    return 0;
}

static int refuse_all_new_commits(const struct check *check, const struct hutch__findings *findings,
                                  hutch_error **err)
{
    for (size_t i = 0; i < findings->omissions.count; i++) {
        HUTCH_TRY(refuse_new_commits(check, &findings->omissions.items[i], err));
        HUTCH_TRY(refuse_commits_in_ignored(check, &findings->omissions.items[i], err));
    }
    return 0;
}

static int list_everything(struct hutch__review *review, struct hutch__pending *out,
                           hutch_error **err)
{
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_everything(review, err));
    HUTCH_TRY(hutch__pending_list(review, HUTCH_TO_SHOW, out, err));
    return hutch__pending_plan(out, HUTCH_ON_CONFLICT_LEAVE, err);
}

static int check_volume(const struct hutch__volume *volume, const struct hutch__findings *findings,
                        const struct hutch__deletion *deletion, hutch_error **err)
{
    HUTCH_CLEANUP(check_clear) struct check check = { .volume = volume, .verb = deletion->verb };
    if (deletion->keeps_inherited)
        hutch__inherited_open(volume, &check.inherited);
    bool has_changes = false;
    HUTCH_TRY(has_unsaved_changes(&check, &findings->changes, &has_changes, err));
    if (has_changes)
        return hutch__fail(err, HUTCH_EUNAPPLIED,
                           "it has unapplied changes, which `hutch diff` shows; apply or "
                           "discard them, or %s it with --force",
                           check.verb);
    return refuse_all_new_commits(&check, findings, err);
}

int hutch__review_check_deletion(struct hutch__review *review,
                                 const struct hutch__deletion *deletion, hutch_error **err)
{
    HUTCH_AUTO_PENDING(pending);
    HUTCH_TRY(list_everything(review, &pending, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(check_volume(&review->volumes[i], &pending.volumes[i], deletion, err));
    return 0;
}

int hutch__review_check_unchanged(struct hutch__review *review, hutch_error **err)
{
    return hutch__review_check_deletion(review, &(struct hutch__deletion){ .verb = "destroy" },
                                        err);
}

int hutch__review_check_commits(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PENDING(pending);
    HUTCH_TRY(list_everything(review, &pending, err));
    for (size_t i = 0; i < review->count; i++) {
        struct check check = { .volume = &review->volumes[i] };
        HUTCH_TRY(refuse_all_new_commits(&check, &pending.volumes[i], err));
    }
    return 0;
}

/* Gives the volume that the caller means, and a copy of the path of the repository within it. */
static int choose_repository(struct hutch__review *review, size_t *index, char **path,
                             hutch_error **err)
{
    HUTCH_TRY(hutch__select_existing_paths(review, err));
    size_t count = 0;
    const char *chosen = "";
    for (size_t i = 0; i < review->count; i++) {
        const struct hutch__selection *selection = &review->volumes[i].selection;
        for (size_t k = 0; k < selection->count; k++) {
            if (selection->items[k].kind != HUTCH_SELECTED_TREE)
                continue;
            *index = i;
            chosen = selection->items[k].path;
            count++;
        }
    }
    if (count != 1)
        return hutch__fail(err, HUTCH_EINVALID,
                           "a branch is made in one repository; name the directory of that one, "
                           "such as '%.300s'",
                           review->volumes[0].target);
    *path = strdup(chosen);
    return *path ? 0 : hutch__fail_memory(err);
}

int hutch__review_branch(struct hutch__review *review, const char *name, hutch_branch_fn visit,
                         hutch_error **err)
{
    size_t index = 0;
    HUTCH_AUTO_FREE char *path = NULL;
    HUTCH_TRY(choose_repository(review, &index, &path, err));
    const struct hutch__volume *volume = &review->volumes[index];
    struct hutch__repository repository = hutch__volume_repository(volume, path);
    struct hutch__branch made = { 0 };
    HUTCH_TRY(hutch__commits_to_branch(&repository, name, &made, err));

    /* The branch exists now, so a failure below only means that there may be more work. */
    HUTCH_AUTO_BUF struct hutch__buf where = { 0 };
    if (hutch__commits_find_new(&repository, &where, NULL) == 0 && where.length)
        hutch__error_set(review->warning, HUTCH_EUNAPPLIED, 0,
                         "the sandbox has further commits, on %.500s", hutch__buf_text(&where));
    if (!visit)
        return 0;
    hutch_branch branch = { .name = name,
                            .commit = made.commit,
                            .commit_count = made.commit_count };
    HUTCH_AUTO_PENDING(pending);
    if (list_everything(review, &pending, NULL) < 0 ||
        has_unsaved_changes(&(struct check){ .volume = volume }, &pending.volumes[index].changes,
                            &branch.has_uncommitted_work, NULL) < 0)
        branch.has_uncommitted_work = true;
    hutch__review_unlock(review);
    visit(review->options->user_data, &branch);
    return 0;
}
