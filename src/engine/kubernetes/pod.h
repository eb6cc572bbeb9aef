/* Turning a sandbox's spec into a PodSpec, which is how Kubernetes describes a pod. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"

/* Refuses the values in the call's spec that a pod cannot have. */
int hutch__kube_check(const struct hutch__call *call, hutch_error **err);
/* Returns the PodSpec, or NULL if memory runs out. `owned_name` is the name that the sandbox's
 * PersistentVolumeClaim and Secret share. */
json_t *hutch__kube_pod_spec(const struct hutch__call *call, const char *owned_name);

/* Whether the working directory is on a PersistentVolumeClaim, and so survives a restart. */
bool hutch__kube_has_claim(const struct hutch__spec *spec);
/* Returns the key of an environment variable in the sandbox's Secret. The key is a hash of the
 * variable's name, because not every name is a valid key. */
struct hutch__hex hutch__kube_secret_key(const char *variable_name);
