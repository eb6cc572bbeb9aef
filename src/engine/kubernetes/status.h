/* What the cluster says of a sandbox. */
#pragma once

#include "engine/engine.h"

/* A container's document has its StatefulSet as "set", and as "pod" its pod if it has one. It runs
 * only until its main process first ends: Kubernetes then starts that again, but with none of the
 * sandbox's processes, and counting it as stopped makes it end as on every other engine. */
int hutch__kube_find(const struct hutch__call *call, const char *name, struct hutch__container *out,
                     hutch_error **err);
int hutch__kube_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                     hutch_error **err);
/* `pod` may be NULL. */
int hutch__kube_container(json_t *set, json_t *pod, struct hutch__container *out,
                          hutch_error **err);

/* Of the sandbox's container in its pod, or NULL. */
const json_t *hutch__kube_status(const struct hutch__container *container);
/* How the main process first ended, or NULL. */
const json_t *hutch__kube_ending(const struct hutch__container *container);
/* NULL if it has none. */
const char *hutch__kube_claim_name(const struct hutch__container *container);
void hutch__kube_last_words(const struct hutch__call *call,
                            const struct hutch__container *container, struct hutch__buf *out);
