/* Waiting for the cluster to carry out a change. hutch polls, at growing intervals. */
#pragma once

#include "engine/kubernetes/diagnosis.h"

/* What a wait for a pod saw last. */
struct hutch__kube_pod_state {
    struct hutch__container container;
    bool has_failed; /* the pod will not run as it is; false if the wait failed for another cause */
    char report[HUTCH_KUBE_REPORT_SIZE]; /* the cluster's reason, unless the main process exited */
};

void hutch__kube_pod_state_clear(struct hutch__kube_pod_state *state);

/* In these functions, `name` is the container's name, which is also that of its StatefulSet. */

/* Waits until the pod runs. It fails with the cluster's reason as soon as it is clear that the pod
 * will not run. It fills in `out` even if it fails. */
int hutch__kube_await_running(const struct hutch__call *call, const char *name,
                              struct hutch__kube_pod_state *out, hutch_error **err);
/* Returns whether the container has stopped. It waits a few seconds for that, because a pod's
 * status lags behind its container. `out` gets the container as it was last seen. */
bool hutch__kube_await_stopped(const struct hutch__call *call, const char *name,
                               struct hutch__container *out);
int hutch__kube_await_pod_deleted(const struct hutch__call *call, const char *name,
                                  hutch_error **err);
int hutch__kube_await_claim_deleted(const struct hutch__call *call, const char *claim_name,
                                    hutch_error **err);
