#include "engine/embedded/store/layers/unused.h"

#include <string.h>

#include "base/file.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

struct usage {
    json_t *layers; /* its keys are the ids of the layers in use */
    bool any_damaged;
};

static void usage_clear(struct usage *usage)
{
    json_decref(usage->layers);
}

#define AUTO_USAGE(name) HUTCH_CLEANUP(usage_clear) struct usage name = { 0 }

/* `document` is a container's or a checkpoint's. */
static int add_layers(struct usage *usage, const json_t *document, hutch_error **err)
{
    struct hutch__stack stack = hutch__stack_of_container(document);
    for (size_t i = 0; i < stack.count; i++)
        if (json_object_set(usage->layers, stack.items[i].id.text, json_true()) < 0)
            return hutch__fail_memory(err);
    return 0;
}

static int add_container(void *context, const struct hutch__container *container, hutch_error **err)
{
    struct usage *usage = context;
    if (!hutch__container_exists(container))
        usage->any_damaged = true;
    return add_layers(usage, container->document, err);
}

static int add_checkpoints(struct usage *usage, const struct hutch__checkpoint_list *checkpoints,
                           hutch_error **err)
{
    usage->layers = json_object();
    if (!usage->layers)
        return hutch__fail_memory(err);
    usage->any_damaged = checkpoints->any_damaged;
    for (size_t i = 0; i < checkpoints->count; i++)
        HUTCH_TRY(add_layers(usage, checkpoints->items[i].document, err));
    return 0;
}

static int lock_and_add_checkpoints(const struct hutch__call *call, struct hutch__lock *lock,
                                    struct usage *usage, hutch_error **err)
{
    HUTCH_TRY(hutch__call_lock(call, lock, HUTCH_CHECKPOINTS_LOCK, err));
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    return add_checkpoints(usage, &checkpoints, err);
}

static int delete_entry(const struct hutch__call *call, const char *name, hutch_pruned_fn visit,
                        hutch_error **err)
{
    struct hutch__path path = hutch__layer_path(call, name);
    /* The only entries that are not directories are the links that hold sizes. */
    if (unlink(path.text) == 0)
        return 0;
    /* The removal of any checkpoint that named this layer must reach the disk first. Otherwise a
     * power cut could bring back a checkpoint whose layer has gone. */
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_TRY(hutch__checkpoint_files_sync(&files, err));
    return hutch__scratch_delete_and_report(call, path.text, "leftover", path.text, visit, err);
}

/* `usage` has the checkpoints' layers so far. */
static int delete_unused(const struct hutch__call *call, struct usage *usage, hutch_pruned_fn visit,
                         hutch_error **err)
{
    HUTCH_TRY(hutch__call_await_forks(call, err));
    HUTCH_TRY(hutch__containers_list(call, add_container, usage, err));
    if (usage->any_damaged)
        return 0;
    HUTCH_AUTO_LISTING struct hutch__listing entries = { 0 };
    HUTCH_TRY(hutch__listing_read(&entries, hutch__layer_path(call, "").text, err));
    for (int i = 0; i < entries.count; i++) {
        const char *name = entries.entries[i]->d_name;
        /* A layer's copies and its size are named by its id, a dot and more. */
        if (!json_object_getn(usage->layers, name, strcspn(name, ".")))
            HUTCH_TRY(delete_entry(call, name, visit, err));
    }
    return 0;
}

int hutch__layers_release_unused(const struct hutch__call *call,
                                 const struct hutch__checkpoint_list *checkpoints,
                                 hutch_error **err)
{
    AUTO_USAGE(usage);
    HUTCH_TRY(add_checkpoints(&usage, checkpoints, err));
    return delete_unused(call, &usage, NULL, err);
}

int hutch__layers_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    AUTO_USAGE(usage);
    HUTCH_TRY(lock_and_add_checkpoints(call, &lock, &usage, err));
    return delete_unused(call, &usage, visit, err);
}

static bool uses_all(const struct usage *usage, const struct hutch__stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!json_object_get(usage->layers, stack->items[i].id.text))
            return false;
    return true;
}

void hutch__layers_release(const struct hutch__call *call, const json_t *document)
{
    struct hutch__stack stack = hutch__stack_of_container(document);
    HUTCH_AUTO_LOCK(lock);
    AUTO_USAGE(usage);
    if (!stack.count || lock_and_add_checkpoints(call, &lock, &usage, NULL) < 0)
        return;
    /* Usually a fork's checkpoint still exists, and then the other containers need not be read. */
    if (!uses_all(&usage, &stack))
        delete_unused(call, &usage, NULL, NULL);
}
