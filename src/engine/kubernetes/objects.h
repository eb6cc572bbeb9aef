/* The objects that make up a sandbox. The StatefulSet has the container's name, and owns a claim, a
 * Secret and a policy. Those carry its random instance in their names, so that a sandbox never
 * inherits from an earlier one of its name. */
#pragma once

#include "engine/engine.h"

#define HUTCH_KUBE_CONTAINER "sandbox"
#define HUTCH_KUBE_INSTANCE_LABEL "hutch.instance"
/* On the ConfigMaps, which sandboxes share. */
#define HUTCH_KUBE_GUESTS_LABEL "hutch.guests"
/* On a StatefulSet until what it owns is known to exist. It has no pod till then. */
#define HUTCH_KUBE_UNFINISHED_ANNOTATION "hutch.unfinished"

/* Refuses values that Kubernetes cannot take. */
int hutch__kube_check(const struct hutch__call *call, hutch_error **err);
/* Whether the working directory is on a claim. */
bool hutch__kube_has_claim(const json_t *options);
struct hutch__path hutch__kube_part_name(const char *name, const char *instance);

/* These give NULL without memory. */
json_t *hutch__kube_pod_spec(const struct hutch__call *call, const char *part_name);
json_t *hutch__kube_stateful_set(const struct hutch__call *call,
                                 const struct hutch__create_request *blueprint,
                                 const char *instance);
/* An array of what the StatefulSet owns. */
json_t *hutch__kube_parts(const struct hutch__call *call, const struct hutch__container *container);
json_t *hutch__kube_guests_map(void);
struct hutch__path hutch__kube_guests_map_name(void);
