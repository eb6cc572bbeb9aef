/* The checkpoint store of Apple, Docker and Podman. A snapshot is one of the engine's images
 * (capture.h), with a name from names.h. */
#pragma once

#include "engine/checkpoint_store.h"

extern const struct hutch__checkpoint_store hutch__program_checkpoints;

/* Fails with the error for a checkpoint whose snapshot the engine does not have. */
int hutch__fail_missing_snapshot(const struct hutch__call *call,
                                 const struct hutch__checkpoint *checkpoint, hutch_error **err);
/* Fails with HUTCH_EIN_USE if a checkpoint was made from the image of that name. */
int hutch__refuse_image_of_checkpoint(const struct hutch__call *call, const char *reference,
                                      hutch_error **err);
