/* The settings that hutch gives a pod without being asked, and that the pod can do without.
 *
 * A cluster's policy may refuse any of them: OpenShift chooses the fsGroup itself, gVisor on GKE
 * takes no sysctls, and GKE Autopilot protects no Spot pod from eviction. hutch then leaves that
 * setting out, and tries again. */
#pragma once

#include "engine/engine.h"

/* Adds these settings to a pod template, except where it has a value already. It returns -1 if
 * memory runs out. */
int hutch__kube_add_optional(json_t *template);

/* The cluster's refusal of a pod. */
struct hutch__kube_refusal {
    const char *message;
    json_t *template; /* the pod template that it refused */
    bool is_new;      /* the sandbox has never run */
};

/* If an optional setting may be the cause of the refusal, this removes it from the template, and
 * *patch gets the same change as a patch. `warning` then gets any message for the caller. Otherwise
 * *patch stays NULL. */
int hutch__kube_drop_optional(const struct hutch__spec *spec,
                              const struct hutch__kube_refusal *refusal, json_t **patch,
                              struct hutch__buf *warning, hutch_error **err);
