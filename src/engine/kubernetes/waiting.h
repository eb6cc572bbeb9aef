/* Waiting for the cluster to carry out a change. hutch polls, at growing intervals. */
#pragma once

#include "engine/engine.h"

/* In these functions, `name` is the container's name, which is also that of its StatefulSet. */

/* Waits until the pod runs. It fails with the cluster's reason as soon as it is clear that the pod
 * will not run. */
int hutch__kube_await_running(const struct hutch__call *call, const char *name, hutch_error **err);
/* Returns whether the container has stopped. It waits a few seconds for that, because a pod's
 * status lags behind its container. */
bool hutch__kube_await_stopped(const struct hutch__call *call, const char *name);
int hutch__kube_await_pod_deleted(const struct hutch__call *call, const char *name,
                                  hutch_error **err);
int hutch__kube_await_claim_deleted(const struct hutch__call *call, const char *claim_name,
                                    hutch_error **err);
