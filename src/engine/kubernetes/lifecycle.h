/* The operations that change a sandbox in the cluster. Each one implements the member of the same
 * name in engine/engine.h.
 *
 * Clients on other machines share no lock with us. So `create` makes only the StatefulSet, with no
 * replica, and if several clients try that at once, the cluster lets only one succeed. Whichever
 * client starts the sandbox first then creates the objects that the StatefulSet owns. */
#pragma once

#include "engine/engine.h"

int hutch__kube_create(const struct hutch__call *call, const struct hutch__create_request *request,
                       struct hutch__container *out, hutch_error **err);
int hutch__kube_start(const struct hutch__call *call, const struct hutch__container *container,
                      bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__kube_stop(const struct hutch__call *call, const struct hutch__container *container,
                     uint64_t grace_ms, hutch_error **err);
int hutch__kube_make_permanent(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err);
int hutch__kube_remove(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err);
int hutch__kube_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);

/* The last step of `start`, which waits until the pod runs. If the cluster refuses an optional
 * setting (optional.h), or the main process does not stay up (main_process.h), this changes the pod
 * and tries again. */
int hutch__kube_finish_start(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err);
