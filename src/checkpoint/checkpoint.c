#include "checkpoint/checkpoint.h"

#include "engine/checkpoint_store.h"

int hutch__checkpoint_restrictions(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    return call->engine->checkpoints->restrictions(call, out, err);
}

int hutch__checkpoint_create_container(const struct hutch__call *call,
                                       const struct hutch__create_request *request,
                                       struct hutch__container *out, hutch_error **err)
{
    return call->engine->create(call, request, out, err);
}
