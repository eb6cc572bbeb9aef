#include "review/saved/private_repository.h"

#include <string.h>

#include "review/git/worktree.h"

int hutch__private_scan(const struct hutch__scan *scan, struct hutch__findings *out,
                        hutch_error **err)
{
    bool has_private_repository = scan->volume->has_private_repository;
    scan->volume->has_private_repository = false;
    int r = hutch__scan(scan, out, err);
    scan->volume->has_private_repository = has_private_repository;
    return r;
}

/* Returns the directory that has the .git at `git_path`. The caller frees it. */
static char *directory_of(const char *git_path)
{
    size_t length = (size_t)(hutch__path_last_name(git_path) - git_path);
    return strndup(git_path, length ? length - 1 : 0);
}

/* The change at *index is that of a .git. This moves *index past all that lies in it. */
static int save_one(const struct hutch__saved_volume *saved, const struct hutch__changes *changes,
                    size_t *index, bool *has_changes, hutch_error **err)
{
    const struct hutch__change *git = &changes->items[(*index)++];
    HUTCH_AUTO_FREE char *directory = directory_of(git->path);
    if (!directory)
        return hutch__fail_memory(err);
    struct hutch__repository repository = hutch__volume_repository(git->volume, directory);
    bool is_changed = false;
    HUTCH_TRY(hutch__worktree_export_record(&repository, saved->directory, &is_changed, err));
    if (is_changed)
        *has_changes = true;
    while (*index < changes->count &&
           hutch__path_is_in_tree(changes->items[*index].path, git->path))
        ++*index;
    return 0;
}

int hutch__private_save(const struct hutch__saved_volume *saved,
                        const struct hutch__changes *changes, bool *has_changes, hutch_error **err)
{
    int r = 0;
    *has_changes = false;
    for (size_t i = 0; r == 0 && i < changes->count;) {
        const struct hutch__change *change = &changes->items[i];
        if (S_ISDIR(change->new.mode) &&
            hutch__volume_has_own_git_at(change->volume, change->path)) {
            r = save_one(saved, changes, &i, has_changes, err);
            continue;
        }
        *has_changes = true;
        i++;
    }
    return r;
}

/* Whether the saved sandbox had been given a private .git at that path. */
static bool was_private(const struct hutch__saved_volume *saved, const char *path)
{
    struct hutch__volume earlier = { .has_private_repository = saved->has_private_repository,
                                     .base = saved->base };
    return hutch__volume_has_own_git_at(&earlier, path);
}

int hutch__private_list_surplus(struct hutch__volume *volume,
                                const struct hutch__saved_volume *saved,
                                struct hutch__entry_list *out, hutch_error **err)
{
    if (!volume->has_private_repository)
        return 0;
    struct hutch__scan scan = { .volume = volume, .tree = HUTCH_IN_CLONE, .includes_git = true };
    HUTCH_AUTO_FINDINGS(findings);
    HUTCH_TRY(hutch__private_scan(&scan, &findings, err));
    HUTCH_AUTO_BUF struct hutch__buf git_path = { 0 };
    for (size_t i = 0; i < findings.changes.count; i++) {
        const struct hutch__change *change = &findings.changes.items[i];
        struct hutch__entry entry = { .path = change->path, .side = change->new };
        enum hutch__path_kind kind;
        HUTCH_TRY(hutch__classify_path(volume, &entry, &git_path, &kind, err));
        struct hutch__entry kept;
        if (kind == HUTCH_PATH_REVIEWED || !was_private(saved, git_path.data) ||
            hutch__entries_find(&saved->changes, change->path, &kept))
            continue;
        hutch__entries_find(&saved->changes, git_path.data, &kept);
        if (kind != HUTCH_PATH_GIT_OBJECT || !S_ISDIR(kept.side.mode))
            HUTCH_TRY(hutch__entry_list_add(out, (struct hutch__entry){ .path = entry.path }, err));
    }
    return 0;
}

int hutch__private_restore_records(const struct hutch__volume *volume,
                                   const struct hutch__saved_volume *saved, hutch_error **err)
{
    for (size_t offset = 0; saved->has_private_repository && offset < saved->changes.size;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&saved->changes, offset, &entry);
        if (!S_ISDIR(entry.side.mode) || !was_private(saved, entry.path))
            continue;
        HUTCH_AUTO_FREE char *directory = directory_of(entry.path);
        if (!directory)
            return hutch__fail_memory(err);
        struct hutch__repository repository = hutch__volume_repository(volume, directory);
        HUTCH_TRY(hutch__worktree_import_record(&repository, saved->directory, err));
    }
    return 0;
}
