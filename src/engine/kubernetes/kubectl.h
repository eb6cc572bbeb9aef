/* Calling kubectl in the sandbox's context and namespace, and reading the objects it prints. */
#pragma once

#include "engine/program/program.h"

/* The longest part of a message from the cluster that hutch passes on. */
enum { HUTCH_KUBE_MESSAGE_MAX = 1500 };

extern const struct hutch__engine_program hutch__kubectl_program;

/* Runs kubectl. The formatted text is split at its spaces to give the arguments, so everything in
 * it must have been checked to be a single word. `output` may be NULL. */
int hutch__kubectl(const struct hutch__call *call, struct hutch__buf *output, hutch_error **err,
                   const char *format, ...) HUTCH_PRINTF(4, 5);
/* Runs `kubectl get` in the same way, and gives an array of the selected objects that exist. */
int hutch__kubectl_get(const struct hutch__call *call, json_t **out, hutch_error **err,
                       const char *format, ...) HUTCH_PRINTF(4, 5);
/* Creates an object, and fails with HUTCH_EIN_USE if its name is taken. If `object` is NULL,
 * because building it ran out of memory, the result is HUTCH_ENOMEM. `out`, which may be NULL, gets
 * the object as the cluster stored it. */
int hutch__kubectl_create(const struct hutch__call *call, const json_t *object, json_t **out,
                          hutch_error **err);
/* Applies a strategic merge patch to the container's StatefulSet, and takes ownership of the patch,
 * which is NULL if memory ran out. It fails with HUTCH_ENOT_FOUND if the StatefulSet is gone, and
 * never changes a newer one of the same name. */
int hutch__kubectl_patch(const struct hutch__call *call, const struct hutch__container *container,
                         json_t *new_patch, hutch_error **err);

/* Returns the value at a path such as "status/conditions/0/type", or NULL if it is missing. */
json_t *hutch__kube_json_at(const json_t *object, const char *path);
/* Returns the string at such a path, or "" if it is missing. */
const char *hutch__kube_string_at(const json_t *object, const char *path);
bool hutch__kube_string_equals(const json_t *object, const char *path, const char *text);
