/* The files that give checkpoints their names, one for each. A damaged file says nothing that can
 * be trusted, so it may be the owner of any layer and of any image. */
#pragma once

#include "engine/engine.h"

struct hutch__path hutch__layer_path(const struct hutch__call *call, const char *layer);

/* A missing one is a success with no document, and a damaged one is HUTCH_ESTATE. */
int hutch__checkpoint_name_read(const struct hutch__call *call, const char *name, json_t **out,
                                hutch_error **err);
/* Appends every document, oldest first. In the place of a damaged one comes a document with only an
 * `error`, and a `name` by which it can be removed. */
int hutch__checkpoint_names_read(const struct hutch__call *call, json_t *documents,
                                 hutch_error **err);
/* Replaces any of that name. After a success it survives a power cut. */
int hutch__checkpoint_name_write(const struct hutch__call *call, const json_t *document,
                                 hutch_error **err);
/* HUTCH_ENOT_FOUND, with no message, if there is none. */
int hutch__checkpoint_name_remove(const struct hutch__call *call, const char *name,
                                  hutch_error **err);
/* Makes sure that a power cut brings back no name that was removed or replaced. */
int hutch__checkpoint_names_sync(const struct hutch__call *call, hutch_error **err);
