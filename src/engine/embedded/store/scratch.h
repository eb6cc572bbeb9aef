/* Scratch directories, for work in progress.
 *
 * A tree is built in a scratch directory and then renamed into place, or is renamed into one and
 * then deleted. A process that is killed at any moment therefore leaves only a scratch directory
 * that nobody has locked, which the next hutch__scratch_sweep() removes. */
#pragma once

#include "engine/engine.h"

struct hutch__scratch {
    const struct hutch__call *call;
    int lock; /* the directory, with a flock that keeps sweeps away; -1 before it is made */
    struct hutch__path path;
};

int hutch__scratch_make(struct hutch__scratch *scratch, const struct hutch__call *call,
                        hutch_error **err);
/* Deletes the directory with all that it still holds. */
void hutch__scratch_clear(struct hutch__scratch *scratch);
/* Renames the directory itself, which then is no longer scratch. Returns -1 and sets errno if that
 * fails. */
int hutch__scratch_keep(struct hutch__scratch *scratch, const char *destination);
#define HUTCH_AUTO_SCRATCH(name)                                                                   \
    HUTCH_CLEANUP(hutch__scratch_clear) struct hutch__scratch name = { .lock = -1 }

/* Deletes a tree atomically, by renaming it away first, so nobody sees it half deleted. It succeeds
 * if the tree is missing, and needs no free space. */
int hutch__scratch_delete_atomically(const struct hutch__call *call, const char *path,
                                     hutch_error **err);
/* Does the same, and reports the tree under `kind` and `name` unless `visit` is NULL. */
int hutch__scratch_delete_and_report(const struct hutch__call *call, const char *path,
                                     const char *kind, const char *name, hutch_pruned_fn visit,
                                     hutch_error **err);
/* Deletes a tree without moving it first, so an interruption can leave a part of it. */
int hutch__scratch_delete(const struct hutch__call *call, const char *path, hutch_error **err);
/* Moves a tree away at once, and leaves its deletion to a process that may outlive this one. If the
 * tree cannot be moved, this deletes it before it returns. */
int hutch__scratch_delete_later(const struct hutch__call *call, const char *path,
                                hutch_error **err);

/* Deletes the scratch directories that nobody has locked. */
void hutch__scratch_sweep(const struct hutch__call *call);
/* Does the same as hutch__scratch_sweep(), and reports each deleted directory to `visit`. */
void hutch__scratch_prune(const struct hutch__call *call, hutch_pruned_fn visit);
/* Returns the disk space that a tree takes, or 0 if that cannot be measured. */
uint64_t hutch__scratch_measure(const struct hutch__call *call, const char *path);
