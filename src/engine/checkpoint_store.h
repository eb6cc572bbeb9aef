/* An engine's part in checkpoints.
 *
 * A snapshot is a copy of a container's files that never changes, and a checkpoint is a name for a
 * snapshot. An engine captures snapshots, creates containers from them, and releases them. All the
 * rest is in checkpoint/: names, the checkpoints' lock (HUTCH_CHECKPOINTS_LOCK), retries, and which
 * checkpoint a sandbox starts from.
 *
 * To start a container from a snapshot, the engine's `create` is given the checkpoint in its
 * request, and a spec with the checkpoint's image. No snapshot is released meanwhile. */
#pragma once

#include "engine/engine.h"
#include "state/checkpoint_files.h"

/* A snapshot that has been captured, and has no name yet. */
struct hutch__snapshot {
    /* A JSON object by which the engine finds the snapshot again. Its members are merged into the
     * checkpoint's JSON file, so they must not use the keys that this file already has: "name",
     * "reference" (the image's name), "createdAt", "size" and "restrictions". */
    json_t *reference;
    uint64_t size_bytes; /* not used if the store has `measure` */
    /* A host directory that the caller syncs after `commit`, so that the snapshot is on disk before
     * it gets a name. It may be NULL. */
    const char *directory;
    void *engine_data;
};

struct hutch__checkpoint_store {
    /* Copies the container's files. A running container is paused for the copy. The call then fails
     * with HUTCH_EIN_USE if a process ran in spite of the pause, and with HUTCH_ELINK_LOST if the
     * container is stopping. It can take long, so it runs without the checkpoints' lock. */
    int (*capture)(const struct hutch__call *call, const struct hutch__container *container,
                   struct hutch__snapshot *out, hutch_error **err);
    /* Moves the snapshot to its permanent place, which its `reference` names. The caller holds the
     * checkpoints' lock until the snapshot has a name, so that nobody releases it as unused. */
    int (*commit)(const struct hutch__call *call, struct hutch__snapshot *snapshot,
                  hutch_error **err);
    /* Frees the result of a successful `capture`, and deletes the copy unless it was committed. */
    void (*end_capture)(struct hutch__snapshot *snapshot);
    /* Returns why the checkpoint's snapshot cannot be found, or NULL if it can. */
    const char *(*find_damage)(const struct hutch__call *call,
                               const struct hutch__checkpoint *checkpoint);
    /* Optional, for an engine whose snapshots another program can delete, and which is too slow to
     * ask in `find_damage`: sets the `error` of each checkpoint whose snapshot is missing. Only a
     * listing calls this. */
    int (*find_missing)(const struct hutch__call *call, struct hutch__checkpoint_list *checkpoints,
                        hutch_error **err);
    /* Optional, for an engine that can capture a snapshot in less time than it takes to count its
     * files: returns the snapshot's size. */
    uint64_t (*measure)(const struct hutch__call *call, const struct hutch__checkpoint *checkpoint);
    /* Deletes each snapshot that is used neither by one of `checkpoints` nor by a container. The
     * caller holds the checkpoints' lock. The engine must first call hutch__call_await_forks(). It
     * must call hutch__checkpoint_files_sync() before a deletion, or a power cut could bring back a
     * checkpoint whose snapshot is gone. */
    int (*release_unused)(const struct hutch__call *call,
                          const struct hutch__checkpoint_list *checkpoints, hutch_error **err);
};

/* Adapts the engine's `find_damage` to the callback of struct hutch__checkpoint_files. */
static inline const char *hutch__call_find_damage(const void *context,
                                                  const struct hutch__checkpoint *checkpoint)
{
    const struct hutch__call *call = context;
    return call->engine->checkpoints->find_damage(call, checkpoint);
}

/* The checkpoint files of the call's engine, which must have a checkpoint store. */
static inline struct hutch__checkpoint_files
hutch__call_checkpoint_files(const struct hutch__call *call)
{
    return (struct hutch__checkpoint_files){ .home = call->home.text,
                                             .engine = call->engine->name,
                                             .find_damage = hutch__call_find_damage,
                                             .context = call };
}

static inline int hutch__call_await_forks(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    return hutch__checkpoint_files_await_forks(&files, hutch__call_lock_wait(call), err);
}
