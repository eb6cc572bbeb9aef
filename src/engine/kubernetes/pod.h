/* Turning a sandbox's spec into the spec of its pod. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"

/* Refuses the values in the call's spec that a pod cannot have. */
int hutch__kube_check(const struct hutch__call *call, hutch_error **err);
/* `owned_name` is the name of the sandbox's claim and Secret. It returns NULL without memory. */
json_t *hutch__kube_pod_spec(const struct hutch__call *call, const char *owned_name);

/* Whether the working directory is on a PersistentVolumeClaim, and so survives a restart. */
bool hutch__kube_has_claim(const struct hutch__spec *spec);
/* The key of a variable in the sandbox's Secret. A key cannot hold every name, so this is a hash.
 */
struct hutch__hex hutch__kube_secret_key(const char *variable_name);
