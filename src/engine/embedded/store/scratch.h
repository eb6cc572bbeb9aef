/* Directories for work in progress. Things are built in one and renamed into place, or renamed into
 * one and deleted, so a kill at any moment leaves only an unlocked scratch directory, which the
 * next sweep removes. */
#pragma once

#include "engine/engine.h"

struct hutch__scratch {
    const struct hutch__call *call;
    int lock;
    struct hutch__path path;
};

int hutch__scratch_make(struct hutch__scratch *scratch, const struct hutch__call *call,
                        hutch_error **err);
/* Deletes it with all that it still holds. */
void hutch__scratch_clear(struct hutch__scratch *scratch);
#define HUTCH_AUTO_SCRATCH(name)                                                                   \
    HUTCH_CLEANUP(hutch__scratch_clear) struct hutch__scratch name = { .lock = -1 }

/* Deletes a tree so that it is never seen in part. A missing one is a success. It needs no free
 * space. */
int hutch__scratch_discard(const struct hutch__call *call, const char *path, hutch_error **err);
/* Deletes a tree where it is. */
int hutch__scratch_delete(const struct hutch__call *call, const char *path, hutch_error **err);
/* Takes a tree away at once, and leaves the deleting to a process that may outlive this one. */
int hutch__scratch_delete_later(const struct hutch__call *call, const char *path,
                                hutch_error **err);
void hutch__scratch_sweep(const struct hutch__call *call);
/* A sweep that says what it removed. */
void hutch__scratch_prune(const struct hutch__call *call, hutch_pruned_fn visit);
/* What a tree takes of the disk; 0 if that cannot be told. */
uint64_t hutch__scratch_measure(const struct hutch__call *call, const char *path);
