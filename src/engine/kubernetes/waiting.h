/* Waiting for the cluster, by looking less and less often. */
#pragma once

#include "engine/engine.h"

/* Fails with the cluster's reason as soon as it is clear that the pod will not run. */
int hutch__kube_await_running(const struct hutch__call *call, const char *name, hutch_error **err);
/* For a few seconds, since a pod's status lags behind its container. True if it has stopped. */
bool hutch__kube_await_stopped(const struct hutch__call *call, const char *name);
int hutch__kube_await_no_pod(const struct hutch__call *call, const char *name, hutch_error **err);
int hutch__kube_await_no_claim(const struct hutch__call *call, const char *claim,
                               hutch_error **err);
