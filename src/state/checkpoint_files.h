/* The files that give checkpoints their names: HUTCH_HOME/ENGINE/checkpoints/SHA256_OF_NAME.json.
 *
 * Only checkpoint/ changes these files. They are described this low in the library because an
 * engine reads them too, to learn which of its snapshots and images are still in use. */
#pragma once

#include <stdint.h>

#include "base/json/json.h"
#include "base/path.h"
#include "state/lock.h"

/* This lock is held while a checkpoint's file is changed, while a snapshot is released, and while a
 * new container chooses its snapshot. */
#define HUTCH_CHECKPOINTS_LOCK "_checkpoints"

/* The member of a checkpoint's file, and of a fork's manifest, that has the id of the changes which
 * were saved from review volumes. */
#define HUTCH_REVIEW_CHANGES_MEMBER "reviewChanges"
enum { HUTCH_REVIEW_CHANGES_ID_DIGITS = 32 };

struct hutch__checkpoint {
    /* The content of the file, which owns the strings below; NULL if there is no such checkpoint.
     * It includes the members of the engine's reference to the snapshot. */
    json_t *document;
    const char *name;
    const char *image; /* as the `image` option spells it */
    const char *created_at;
    json_t *restrictions;       /* see config/restrictions.h; NULL if an older hutch saved none */
    uint64_t size_bytes;        /* of the snapshot */
    const char *review_changes; /* their id, or NULL */
    uint64_t review_size_bytes;
    /* Only in a list: what is wrong with the file, or NULL. For a damaged file, `name` is the
     * file's own name without ".json", which is only good for removing it. */
    const char *error;
};

struct hutch__checkpoint_list {
    struct hutch__checkpoint *items; /* oldest first */
    size_t count;
    /* Whether any item has an `error`. Nobody can tell which snapshot and image a damaged
     * checkpoint uses, so any snapshot and any image may belong to it. */
    bool any_damaged;
};

/* The checkpoint files of one engine. */
struct hutch__checkpoint_files {
    const char *home;
    const char *engine;
    /* Returns what is wrong with the engine's part of a checkpoint, or NULL. */
    const char *(*find_damage)(const void *context, const struct hutch__checkpoint *checkpoint);
    const void *context;
};

bool hutch__is_review_changes_id(const char *text);
/* The directory of the review changes with that id. With an empty id, it is that of all. */
struct hutch__path hutch__checkpoint_review_directory(const struct hutch__checkpoint_files *files,
                                                      const char *id);

/* Builds a checkpoint from the fields of `values` and the members of `snapshot_reference`. */
int hutch__checkpoint_init(struct hutch__checkpoint *out, const struct hutch__checkpoint *values,
                           json_t *snapshot_reference, hutch_error **err);
void hutch__checkpoint_clear(struct hutch__checkpoint *checkpoint);
#define HUTCH_AUTO_CHECKPOINT(name)                                                                \
    HUTCH_CLEANUP(hutch__checkpoint_clear) struct hutch__checkpoint name = { 0 }

void hutch__checkpoint_list_clear(struct hutch__checkpoint_list *list);
#define HUTCH_AUTO_CHECKPOINT_LIST(name)                                                           \
    HUTCH_CLEANUP(hutch__checkpoint_list_clear) struct hutch__checkpoint_list name = { 0 }

/* A missing checkpoint is a success with no document, and a damaged one is HUTCH_ESTATE. */
int hutch__checkpoint_file_read(const struct hutch__checkpoint_files *files, const char *name,
                                struct hutch__checkpoint *out, hutch_error **err);
/* The list includes the damaged checkpoints. */
int hutch__checkpoint_files_read(const struct hutch__checkpoint_files *files,
                                 struct hutch__checkpoint_list *out, hutch_error **err);

/* Replaces any checkpoint of that name. After a success the new one survives a power cut.
 * `snapshot_directory`, unless it is NULL, is synced before the checkpoint's file appears. */
int hutch__checkpoint_file_write(const struct hutch__checkpoint_files *files,
                                 const struct hutch__checkpoint *checkpoint,
                                 const char *snapshot_directory, hutch_error **err);
/* Returns HUTCH_ENOT_FOUND, with no message, if there is no such checkpoint. */
int hutch__checkpoint_file_remove(const struct hutch__checkpoint_files *files, const char *name,
                                  hutch_error **err);
/* Syncs the directory of the checkpoint files, so that a removed or replaced checkpoint cannot
 * reappear after a power cut. */
int hutch__checkpoint_files_sync(const struct hutch__checkpoint_files *files, hutch_error **err);

/* Creating a container can take long, so it is done without HUTCH_CHECKPOINTS_LOCK, and many forks
 * can be created at once. The caller of these two functions holds that lock. */

/* Until the caller closes *out, no snapshot is released. */
int hutch__checkpoint_files_begin_fork(const struct hutch__checkpoint_files *files, int *out,
                                       hutch_error **err);
/* Waits for the forks that have begun. Call it before asking which snapshots containers use. */
int hutch__checkpoint_files_await_forks(const struct hutch__checkpoint_files *files,
                                        struct hutch__lock_wait wait, hutch_error **err);
