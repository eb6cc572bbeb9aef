/* Checkpoints, above the engines. */
#pragma once

#include "engine/engine.h"

/* The restrictions of the checkpoint that a new container with the call's spec would start from
 * now. *out stays NULL if there is none. */
int hutch__checkpoint_restrictions(const struct hutch__call *call, json_t **out, hutch_error **err);
/* Creates a container, from the checkpoint that the call's spec names if there is one. */
int hutch__checkpoint_create_container(const struct hutch__call *call,
                                       const struct hutch__create_request *request,
                                       struct hutch__container *out, hutch_error **err);
