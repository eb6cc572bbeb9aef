#include "programs/git/commits/pack.h"

#include <string.h>

#include "base/text.h"
#include "wire/git_commits.h"

enum { PACKED_MAX_GIB = 8, OBJECTS_MAX = 2000000, DEPTH_MAX = 1000 };

/* The values in `done`. An object is done as one type, and is refused if it turns up as another. */
static const char as_tree[] = "tree";
static const char as_blob[] = "blob";

struct packing {
    const struct store *store;
    git_repository *repository;
    git_packbuilder *builder;
    struct id_map done; /* the host is sure to get these with all that they lead to */
    struct hutch__buf path;
    struct hutch__buf lfs_ids;
    uint64_t bytes;
};

static void packing_clear(struct packing *packing)
{
    git_packbuilder_free(packing->builder);
    git_repository_free(packing->repository);
    id_map_clear(&packing->done);
    hutch__buf_clear(&packing->path);
    hutch__buf_clear(&packing->lfs_ids);
}

static int mark_done(struct packing *packing, const git_oid *id, const char *type,
                     hutch_error **err)
{
    return id_map_put(&packing->done, id, type) ? 0 : hutch__fail_memory(err);
}

/* Marks all of a tree of the host's own history. In a partial clone, some of that is missing on
 * both sides, and git fetches it when it is needed. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int mark_host_tree(struct packing *packing, const git_oid *id, int depth, hutch_error **err)
{
    if (id_map_get(&packing->done, id))
        return 0;
    HUTCH_TRY(mark_done(packing, id, as_tree, err));
    if (depth > DEPTH_MAX || !store_host_has(packing->store, id))
        return 0;
    AUTO_OBJECT(tree);
    HUTCH_TRY(store_read(packing->store, id, GIT_OBJECT_TREE, &tree, err));
    struct tree_entry entry;
    while (read_tree_entry(&tree.bytes, &entry)) {
        if (entry.mode == HUTCH_GIT_MODE_TREE)
            HUTCH_TRY(mark_host_tree(packing, &entry.id, depth + 1, err));
        else if (entry.mode != HUTCH_GIT_MODE_SUBMODULE)
            HUTCH_TRY(mark_done(packing, &entry.id, as_blob, err));
    }
    return 0;
}

static int insert(struct packing *packing, const git_oid *id, const struct object *object,
                  hutch_error **err)
{
    packing->bytes += object->bytes.left;
    if (packing->bytes > (uint64_t)PACKED_MAX_GIB << 30 ||
        git_packbuilder_object_count(packing->builder) == OBJECTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "the commits have more than %d GiB or %d objects",
                           PACKED_MAX_GIB, OBJECTS_MAX);
    /* The path only helps libgit2 to find versions of one file. */
    if (git_packbuilder_insert(packing->builder, id, hutch__buf_text(&packing->path)) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot pack %s", git_oid_tostr_s(id));
    return 0;
}

static int add_blob(struct packing *packing, const git_oid *id, hutch_error **err)
{
    if (id_map_get(&packing->done, id) == as_blob)
        return 0;
    if (store_host_has(packing->store, id)) {
        size_t size;
        HUTCH_TRY(store_examine(packing->store, id, GIT_OBJECT_BLOB, &size, err));
        return mark_done(packing, id, as_blob, err);
    }
    AUTO_OBJECT(blob);
    HUTCH_TRY(store_read(packing->store, id, GIT_OBJECT_BLOB, &blob, err));
    char lfs_id[LFS_ID_DIGITS + 1];
    if (read_lfs_pointer(blob.bytes, lfs_id))
        hutch__write_string(&packing->lfs_ids, lfs_id);
    HUTCH_TRY(insert(packing, id, &blob, err));
    return mark_done(packing, id, as_blob, err);
}

static int check_new_tree(const struct packing *packing, const struct object *tree,
                          hutch_error **err)
{
    const char *name;
    const char *fault = check_tree(tree->bytes, &name);
    if (!fault)
        return 0;
    HUTCH_AUTO_FREE char *path =
        hutch__text_format("%.500s%.300s", hutch__buf_text(&packing->path), name);
    HUTCH_AUTO_FREE char *shown = path ? hutch__text_printable(path) : NULL;
    if (!shown)
        return hutch__fail_memory(err);
    return hutch__fail(err, HUTCH_EDENIED, "'%s' %s", shown, fault);
}

/* The host may have a tree without its content, after a fetch that was interrupted. So its entries
 * are looked at either way. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int add_tree(struct packing *packing, const git_oid *id, int depth, hutch_error **err)
{
    if (id_map_get(&packing->done, id) == as_tree)
        return 0;
    if (depth > DEPTH_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "there are more than %d levels of directories",
                           DEPTH_MAX);
    AUTO_OBJECT(tree);
    HUTCH_TRY(store_read(packing->store, id, GIT_OBJECT_TREE, &tree, err));
    if (!store_host_has(packing->store, id)) {
        HUTCH_TRY(check_new_tree(packing, &tree, err));
        HUTCH_TRY(insert(packing, id, &tree, err));
    }
    size_t length = packing->path.length;
    struct tree_entry entry;
    while (read_tree_entry(&tree.bytes, &entry)) {
        bool is_tree = entry.mode == HUTCH_GIT_MODE_TREE;
        hutch__buf_printf(&packing->path, "%s%s", entry.name, is_tree ? "/" : "");
        if (packing->path.failed)
            return hutch__fail_memory(err);
        if (is_tree)
            HUTCH_TRY(add_tree(packing, &entry.id, depth + 1, err));
        else if (entry.mode != HUTCH_GIT_MODE_SUBMODULE)
            HUTCH_TRY(add_blob(packing, &entry.id, err));
        packing->path.length = length;
        hutch__buf_commit(&packing->path, 0);
    }
    return mark_done(packing, id, as_tree, err);
}

static int add_commit(struct packing *packing, const struct commit *commit, hutch_error **err)
{
    if (!store_host_has(packing->store, &commit->id)) {
        AUTO_OBJECT(object);
        HUTCH_TRY(store_read(packing->store, &commit->id, GIT_OBJECT_COMMIT, &object, err));
        const char *fault = check_commit(object.bytes);
        if (fault)
            return hutch__fail(err, HUTCH_EDENIED, "the commit itself %s", fault);
        HUTCH_TRY(insert(packing, &commit->id, &object, err));
    }
    return add_tree(packing, &commit->tree, 0, err);
}

static int mark_hidden_parents(struct packing *packing, const struct walk *walk,
                               const struct commit *commit, hutch_error **err)
{
    if (commit->is_missing)
        return hutch__fail(err, HUTCH_ENOT_FOUND, "the commit %s is missing",
                           git_oid_tostr_s(&commit->id));
    for (size_t i = 0; i < commit->parent_count; i++) {
        const struct commit *parent = walk_find(walk, &commit->parents[i]);
        if (parent->is_hidden && !parent->is_missing)
            HUTCH_TRY(mark_host_tree(packing, &parent->tree, 0, err));
    }
    return 0;
}

int pack_commits(const struct walk *walk, const char *directory, struct hutch__buf *out,
                 hutch_error **err)
{
    HUTCH_CLEANUP(packing_clear) struct packing packing = { .store = walk->store };
    if (git_repository_wrap_odb(&packing.repository, walk->store->all) < 0 ||
        git_packbuilder_new(&packing.builder, packing.repository) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot begin a pack");
    for (const struct commit *commit = walk->first; commit; commit = commit->next)
        if (!commit->is_hidden)
            HUTCH_TRY(mark_hidden_parents(&packing, walk, commit, err));
    for (const struct commit *commit = walk->first; commit; commit = commit->next) {
        int r = commit->is_hidden ? 0 : add_commit(&packing, commit, err);
        if (r < 0)
            return hutch__wrap(err, r, "in the commit %.12s", git_oid_tostr_s(&commit->id));
    }
    bool is_empty = git_packbuilder_object_count(packing.builder) == 0;
    if (!is_empty && git_packbuilder_write(packing.builder, directory, 0400, NULL, NULL) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot write a pack in '%s'", directory);
    hutch__write_string(out, is_empty ? "" : git_packbuilder_name(packing.builder));
    hutch__buf_append(out, hutch__buf_text(&packing.lfs_ids), packing.lfs_ids.length);
    return packing.lfs_ids.failed ? hutch__fail_memory(err) : 0;
}
