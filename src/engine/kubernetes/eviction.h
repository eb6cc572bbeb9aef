/* Telling the caller why the cluster took a sandbox's pod away.
 *
 * The StatefulSet replaces an evicted pod at once, and the reason then survives only in the old
 * pod's events. So HUTCH_KUBE_POD_ANNOTATION holds the uid of the pod that a client last saw
 * running. Whoever finds that this pod no longer runs reads its events.
 *
 * These functions only inform, so they ignore failures. */
#pragma once

#include "engine/engine.h"

/* Warns if the cluster has evicted the pod that was last seen running. */
void hutch__kube_report_eviction(const struct hutch__call *call,
                                 const struct hutch__container *container);
/* Records which pod runs now, if any does. An eviction is then not reported again. */
void hutch__kube_record_pod(const struct hutch__call *call,
                            const struct hutch__container *container);
