/* Calling kubectl, in the sandbox's context and namespace. */
#pragma once

#include "engine/program/program.h"

extern const struct hutch__dialect hutch__kubectl_dialect;

/* Runs words that spaces divide, so none may be a user's text. `output` may be NULL. */
int hutch__kubectl(const struct hutch__call *call, const char *line, struct hutch__buf *output,
                   hutch_error **err);
/* The same for `get SELECTION`, which gives an array of those objects that exist. */
int hutch__kubectl_get(const struct hutch__call *call, const char *selection, json_t **out,
                       hutch_error **err);
/* Creates an object or a List, and fails with HUTCH_EIN_USE if a name is taken. `out`, which may be
 * NULL, gets the object as it was stored. */
int hutch__kubectl_create(const struct hutch__call *call, const json_t *object, json_t **out,
                          hutch_error **err);

/* The member at a path such as "status/conditions/0/type", or NULL. */
json_t *hutch__kube_at(const json_t *object, const char *path);
/* Empty if it is absent. */
const char *hutch__kube_text(const json_t *object, const char *path);
