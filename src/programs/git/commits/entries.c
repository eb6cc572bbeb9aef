#include "programs/git/commits/entries.h"

#include <string.h>

#include "programs/git/commits/walk.h"
#include "wire/git_commits.h"

/* Replaces a tree by its entry with the first `length` bytes of `name`. */
static int descend(const struct store *store, struct tree_entry *entry, const char *name,
                   size_t length, hutch_error **err)
{
    AUTO_OBJECT(tree);
    HUTCH_TRY(store_read(store, &entry->id, GIT_OBJECT_TREE, &tree, err));
    while (read_tree_entry(&tree.bytes, entry))
        if (strncmp(entry->name, name, length) == 0 && !entry->name[length])
            return 0;
    entry->mode = 0;
    return 0;
}

static int write_entry(const struct store *store, const git_oid *root, const char *path,
                       struct hutch__buf *out, hutch_error **err)
{
    struct tree_entry entry = { .mode = HUTCH_GIT_MODE_TREE, .id = *root };
    while (*path && entry.mode == HUTCH_GIT_MODE_TREE) {
        size_t length = strcspn(path, "/");
        HUTCH_TRY(descend(store, &entry, path, length, err));
        path += length + (path[length] == '/');
    }
    if (entry.mode == HUTCH_GIT_MODE_TREE || (*path && entry.mode != HUTCH_GIT_MODE_SUBMODULE))
        entry.mode = 0;
    char lfs_id[LFS_ID_DIGITS + 1] = "";
    size_t size = SIZE_MAX;
    if (entry.mode && entry.mode != HUTCH_GIT_MODE_SUBMODULE && store_has(store, &entry.id))
        HUTCH_TRY(store_examine(store, &entry.id, GIT_OBJECT_BLOB, &size, err));
    if (size <= LFS_POINTER_MAX_BYTES) {
        AUTO_OBJECT(blob);
        HUTCH_TRY(store_read(store, &entry.id, GIT_OBJECT_BLOB, &blob, err));
        read_lfs_pointer(blob.bytes, lfs_id);
    }
    hutch__write_u32(out, entry.mode);
    hutch__write_string(out, git_oid_tostr_s(&entry.id));
    hutch__write_string(out, lfs_id);
    return 0;
}

int hutch__git_serve_commit_entries(struct hutch__reader *in, struct hutch__buf *out,
                                    hutch_error **err)
{
    AUTO_STORE(store);
    HUTCH_TRY(store_open(&store, in, err));
    git_oid id = read_id(in);
    struct hutch__strings branches = hutch__read_strings(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));
    AUTO_WALK(walk, &store);
    HUTCH_TRY(walk_show(&walk, &id, err));
    for (uint32_t i = 0; i < branches.count; i++) {
        git_oid branch = read_id(&branches.items);
        HUTCH_TRY(walk_hide(&walk, &branch, err));
    }
    HUTCH_TRY(walk_run(&walk, err));
    const struct commit *commit = walk_find(&walk, &id);
    bool is_on_branch = commit->is_hidden && !commit->is_missing;
    hutch__write_u8(out, is_on_branch);
    while (is_on_branch && in->left) {
        const char *path = hutch__read_string(in);
        HUTCH_TRY(hutch__git_check_fields(in, err));
        HUTCH_TRY(write_entry(&store, &commit->tree, path, out, err));
    }
    return 0;
}
