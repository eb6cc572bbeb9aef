/* A checkpoint is a name for a layer: a copy of what a sandbox had written, which never changes and
 * lies below the files of each sandbox that starts from it. A layer goes once neither a name nor a
 * container has it, so deleting or replacing a checkpoint disturbs no sandbox. */
#pragma once

#include "engine/checkpoint_store.h"
#include "state/lock.h"

/* Gives the document of the checkpoint that the options ask to start from, or NULL for none. Its
 * layer stays while `lock` is held. */
int hutch__checkpoints_choose(const struct hutch__call *call, struct hutch__lock *lock,
                              json_t **out, hutch_error **err);
int hutch__checkpoints_restrictions(const struct hutch__call *call, json_t **out,
                                    hutch_error **err);
int hutch__checkpoints_save(const struct hutch__call *call,
                            const struct hutch__container *container,
                            const struct hutch__saving *saving, hutch_error **err);
int hutch__checkpoints_list(const struct hutch__call *call, hutch_checkpoint_fn visit,
                            hutch_error **err);
int hutch__checkpoints_remove(const struct hutch__call *call, const char *name, hutch_error **err);
/* HUTCH_EIN_USE if a checkpoint needs that image. With `counts_damaged`, so does any checkpoint
 * whose image is not known. */
int hutch__checkpoints_spare_image(const struct hutch__call *call, const char *digest,
                                   bool counts_damaged, hutch_error **err);
/* Removes the layers that nothing has. `visit` may be NULL. */
int hutch__checkpoints_collect(const struct hutch__call *call, hutch_pruned_fn visit,
                               hutch_error **err);

extern const struct hutch__checkpoint_store hutch__embedded_checkpoints;
