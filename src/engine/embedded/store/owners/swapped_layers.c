#include "engine/embedded/store/owners/swapped_layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "engine/embedded/store/scratch.h"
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

static int convert(const struct hutch__call *call, const char *directory, const char *path,
                   struct hutch__ids ids, hutch_error **err)
{
    HUTCH_AUTO_WORDS(steps);
    hutch__swapped_write_step(path, ids, &steps);
    struct hutch__shim_job job = tree_job(call, directory, "changing owners", NULL);
    job.steps = &steps;
    return hutch__shim_run(call, &job, err);
}

int hutch__swapped_convert(const struct hutch__call *call, const struct hutch__container *container,
                           const char *directory, const char *path, hutch_error **err)
{
    struct hutch__ids ids = hutch__swapped_ids(container);
    return ids.uid ? convert(call, directory, path, ids, err) : 0;
}

static int make_copy(const struct hutch__call *call, const char *original, const char *copy,
                     struct hutch__ids ids, hutch_error **err)
{
    hutch__call_progress(call, "copying the image for the sandbox's user", 0);
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_AUTO_FREE char *draft = hutch__text_format("%s/copy", scratch.path.text);
    if (!draft)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make(draft, 0700, err));
    const char *const argv[] = { "cp", "-a", "--reflink=auto", "--", original, "tree", NULL };
    struct hutch__shim_job job = tree_job(call, draft, "copying the image for its user", argv);
    HUTCH_TRY(hutch__shim_run(call, &job, err));
    HUTCH_TRY(convert(call, draft, "tree", ids, err));
    /* A copy is never checked again, so it must be on the disk before it gets its name. */
    HUTCH_AUTO_CLOSE int fd = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0 || rename(draft, copy) < 0)
        return hutch__fail_errno(err, "cannot store '%s'", copy);
    return 0;
}

static int ensure_copy(const struct hutch__call *call, const char *original, struct hutch__ids ids,
                       hutch_error **err)
{
    HUTCH_AUTO_FREE char *copy =
        hutch__text_format("%s" HUTCH_SWAPPED_SUFFIX_FORMAT, original, ids.uid, ids.gid);
    if (!copy)
        return hutch__fail_memory(err);
    if (access(copy, F_OK) == 0)
        return 0;
    char lock_name[64];
    snprintf(lock_name, sizeof(lock_name), "_swap-%.32s", hutch__sha256(copy, strlen(copy)).text);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, lock_name, err));
    /* Another process may have made it while this one waited for the lock. */
    return access(copy, F_OK) == 0 ? 0 : make_copy(call, original, copy, ids, err);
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
    struct hutch__ids ids = hutch__swapped_ids(container);
    HUTCH_TRY(ensure_copy(call, image_root, ids, err));
    const char *checkpoint_layer = hutch__json_string(container->document, "layer");
    if (checkpoint_layer)
        HUTCH_TRY(ensure_copy(call, hutch__layer_path(call, checkpoint_layer).text, ids, err));
    HUTCH_TRY(reclaim_layer(call, container->name, HUTCH_BASE_LAYER, err));
    return reclaim_layer(call, container->name, HUTCH_FORK_LAYER, err);
}
