#include "engine/embedded/store/owners/swapped_layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "wire/shim.h"

/* Copying or converting a tree may take this many times the timeout of an ordinary call. */
enum { TREE_TIMEOUT_FACTOR = 60 };

struct hutch__ids hutch__swapped_ids(const struct hutch__container *container)
{
    if (hutch__owners_caller_is_only_user(container))
        return (struct hutch__ids){ 0 };
    return hutch__owners_caller(container);
}

void hutch__swapped_write_step(const char *path, struct hutch__ids ids, struct hutch__words *out)
{
    hutch__words_add(out, HUTCH_SHIM_SWAP_OWNERS);
    hutch__words_add(out, "path=%s", path);
    hutch__words_add(out, "uid=%u", ids.uid);
    hutch__words_add(out, "gid=%u", ids.gid);
}

static struct hutch__shim_job tree_job(const struct hutch__call *call, const char *directory,
                                       const char *name, const char *const *argv)
{
    return (struct hutch__shim_job){
        .process = { .name = name,
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR,
                     .cancel = call->cancel },
        .directory = directory,
        .as_root = true,
    };
}

int hutch__swapped_convert(const struct hutch__call *call, struct hutch__ids ids,
                           const char *directory, const char *path, hutch_error **err)
{
    if (!ids.uid)
        return 0;
    HUTCH_AUTO_WORDS(steps);
    hutch__swapped_write_step(path, ids, &steps);
    struct hutch__shim_job job = tree_job(call, directory, "changing owners", NULL);
    job.steps = &steps;
    return hutch__shim_run(call, &job, err);
}

/* Returns the directory that is, or that holds, the form for `ids` of the tree at `path`. */
static char *form_path(const char *path, struct hutch__ids ids)
{
    if (!ids.uid)
        return strdup(path);
    return hutch__text_format("%s" HUTCH_SWAPPED_SUFFIX_FORMAT, path, ids.uid, ids.gid);
}

/* To move a directory, a normal user must be able to write to it. The top of a layer may have any
 * owner and mode, and no sandbox sees those. */
static int make_tree_movable(const struct hutch__scratch *scratch, hutch_error **err)
{
    if (fchmodat(scratch->lock, HUTCH_TREE, 0755, 0) == 0)
        return 0;
    const char *const argv[] = { "chown", "0:0", HUTCH_TREE, NULL };
    struct hutch__shim_job job =
        tree_job(scratch->call, scratch->path.text, "changing owners", argv);
    HUTCH_TRY(hutch__shim_run(scratch->call, &job, err));
    fchmodat(scratch->lock, HUTCH_TREE, 0755, 0);
    return 0;
}

int hutch__swapped_keep_tree(struct hutch__scratch *scratch, const char *path,
                             struct hutch__ids ids, hutch_error **err)
{
    HUTCH_AUTO_FREE char *destination = form_path(path, ids);
    if (!destination)
        return hutch__fail_memory(err);
    if (!ids.uid)
        HUTCH_TRY(make_tree_movable(scratch, err));
    int r = ids.uid ? hutch__scratch_keep(scratch, destination)
                    : renameat(scratch->lock, HUTCH_TREE, AT_FDCWD, destination);
    return r < 0 ? hutch__fail_errno(err, "cannot store '%s'", destination) : 0;
}

/* A copy of the tree at `path`, in the form for `ids`. */
struct copy {
    const char *path;
    struct hutch__ids ids;
    const char *original; /* a form that exists */
    struct hutch__ids original_ids;
};

static int make_copy(const struct hutch__call *call, const struct copy *copy, hutch_error **err)
{
    hutch__call_progress(call, "copying the image for the sandbox's user", 0);
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    const char *draft = scratch.path.text;
    const char *const argv[] = { "cp",       "-a", "--reflink=auto", "--", copy->original,
                                 HUTCH_TREE, NULL };
    struct hutch__shim_job job = tree_job(call, draft, "copying the image for its user", argv);
    HUTCH_TRY(hutch__shim_run(call, &job, err));
    HUTCH_TRY(hutch__swapped_convert(call, copy->original_ids, draft, HUTCH_TREE, err));
    HUTCH_TRY(hutch__swapped_convert(call, copy->ids, draft, HUTCH_TREE, err));
    /* A copy is never checked again, so it must be on the disk before it gets its name. */
    HUTCH_TRY(hutch__layout_flush(call, err));
    return hutch__swapped_keep_tree(&scratch, copy->path, copy->ids, err);
}

static int ensure_copy(const struct hutch__call *call, const struct copy *copy, hutch_error **err)
{
    HUTCH_AUTO_FREE char *form = form_path(copy->path, copy->ids);
    if (!form)
        return hutch__fail_memory(err);
    if (access(form, F_OK) == 0)
        return 0;
    char lock_name[64];
    snprintf(lock_name, sizeof(lock_name), "_swap-%.32s", hutch__sha256(form, strlen(form)).text);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, lock_name, err));
    /* Another process may have made it while this one waited for the lock. */
    return access(form, F_OK) == 0 ? 0 : make_copy(call, copy, err);
}

int hutch__swapped_ensure_layer(const struct hutch__call *call, const struct hutch__layer *layer,
                                struct hutch__ids ids, hutch_error **err)
{
    struct hutch__path original = hutch__layer_original(call, layer);
    if (access(original.text, F_OK) < 0)
        return hutch__fail(err, HUTCH_ESTATE,
                           "a layer of the sandbox's files is missing from '%s'; restore it, or "
                           "destroy the sandbox",
                           original.text);
    struct hutch__path path = hutch__layer_path(call, layer->id.text);
    struct copy copy = {
        .path = path.text, .ids = ids, .original = original.text, .original_ids = layer->swapped_ids
    };
    return ensure_copy(call, &copy, err);
}

/* A conversion changes the top directory first, and giving it back changes it last. So its owner
 * says whether anything is left to do, even after a crash. */
static int reclaim_layer(const struct hutch__call *call, const char *container_name,
                         const char *layer, hutch_error **err)
{
    struct hutch__path path = hutch__container_path(call, container_name, layer);
    struct stat status;
    if (stat(path.text, &status) < 0 || status.st_uid == geteuid())
        return 0;
    return hutch__shim_give_to_caller(call, path.text, err);
}

int hutch__swapped_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           const char *image_root, hutch_error **err)
{
    struct copy copy = { .path = image_root,
                         .ids = hutch__swapped_ids(container),
                         .original = image_root };
    HUTCH_TRY(ensure_copy(call, &copy, err));
    HUTCH_TRY(reclaim_layer(call, container->name, HUTCH_BASE_LAYER, err));
    return reclaim_layer(call, container->name, HUTCH_FORK_LAYER, err);
}
