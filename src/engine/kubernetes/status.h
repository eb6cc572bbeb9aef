/* Reading a sandbox's state from the cluster.
 *
 * The `document` of a `struct hutch__container` holds its StatefulSet as "set", and its pod, if
 * there is one, as "pod". A pod that has the right name but belongs to an earlier StatefulSet is
 * held as "otherPod".
 *
 * A sandbox counts as running only until its main process first exits. Kubernetes then restarts
 * that process, but none of the sandbox's other processes. Counting the sandbox as stopped from
 * then on makes it behave as it does on every other engine. */
#pragma once

#include "engine/engine.h"

/* These implement `find`, `list` and `read_exit_log` of engine/engine.h. */
int hutch__kube_find(const struct hutch__call *call, const char *name, struct hutch__container *out,
                     hutch_error **err);
int hutch__kube_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                     hutch_error **err);
void hutch__kube_read_exit_log(const struct hutch__call *call,
                               const struct hutch__container *container, struct hutch__buf *out);

/* Makes a container from a StatefulSet and its pod. `pod` may be NULL. */
int hutch__kube_container_from_objects(json_t *set, json_t *pod, struct hutch__container *out,
                                       hutch_error **err);

/* The element of the pod's "containerStatuses" for the sandbox's container, or NULL. */
const json_t *hutch__kube_container_status(const struct hutch__container *container);
/* The sandbox's container in the pod's spec, or NULL. A webhook may have added other containers. */
const json_t *hutch__kube_pod_container(const struct hutch__container *container);
/* Reads the last lines that the main process printed. `name` is the StatefulSet's. */
void hutch__kube_read_log(const struct hutch__call *call, const char *name, struct hutch__buf *out);
/* Whether the objects show a pod that runs. A caller may since have changed container->running. */
bool hutch__kube_is_running(const struct hutch__container *container);
/* A StatefulSet that another program made owns nothing of ours, and its pod is not ours to alter.
 */
bool hutch__kube_was_made_by_hutch(const struct hutch__container *container);
/* The cluster's record of how the main process exited, or NULL if it has not exited. */
const json_t *hutch__kube_termination(const struct hutch__container *container);
/* Whether the StatefulSet asks for a pod, which it does from a start until a stop. */
bool hutch__kube_is_scaled_up(const struct hutch__container *container);
/* Whether the StatefulSet has never been started, so that the objects it owns may be missing. */
bool hutch__kube_was_never_started(const struct hutch__container *container);
bool hutch__kube_pod_is_being_deleted(const struct hutch__container *container);
/* The array of volumes in the StatefulSet's pod template. */
const json_t *hutch__kube_volumes(const struct hutch__container *container);
/* The name of the PersistentVolumeClaim that the pod mounts, or NULL if it mounts none. */
const char *hutch__kube_claim_name(const struct hutch__container *container);
