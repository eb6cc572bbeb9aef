/* Garbage collection: every removal that depends on what else is stored.
 *
 * Containers and checkpoints use images and layers, and nothing counts those references. A removal
 * reads all containers and checkpoints to learn what is in use. If one of them is damaged, there is
 * no telling what it uses, so nothing is collected automatically until it is gone. */
#pragma once

#include "engine/checkpoint_store.h"

/* Removes a stopped container, and those of its layers that nothing else uses. */
int hutch__collection_remove_container(const struct hutch__call *call,
                                       const struct hutch__container *container, hutch_error **err);
/* `reference` is a name, or the start of a digest. If the image has other names, only that name is
 * removed. It fails with HUTCH_EIN_USE if a container or a checkpoint uses the image. */
int hutch__collection_remove_image(const struct hutch__call *call, const char *reference,
                                   hutch_error **err);
/* Removes unused layers and images, the builder's cache, and what interrupted calls and runtimes
 * have left. It removes no container, and no built image that still has its name. */
int hutch__collection_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                            hutch_error **err);
