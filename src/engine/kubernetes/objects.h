/* Building the objects that make up a sandbox in a cluster.
 *
 * The StatefulSet has the container's name. It owns up to three other objects: a
 * PersistentVolumeClaim ("claim") for the working directory, a Secret for `env`, and a
 * NetworkPolicy. They share one name, which includes the random value of HUTCH_KUBE_INSTANCE_LABEL
 * (the "instance"), so that a new sandbox never inherits them from an earlier one of the same name.
 *
 * Each function returns NULL if memory runs out. */
#pragma once

#include "engine/kubernetes/pod.h"

/* The StatefulSet, with no replica yet. */
json_t *hutch__kube_stateful_set(const struct hutch__call *call,
                                 const struct hutch__create_request *request, const char *instance);

/* The objects that the StatefulSet of `owner` owns. */
json_t *hutch__kube_claim(const struct hutch__spec *spec, const struct hutch__container *owner);
json_t *hutch__kube_secret(const struct hutch__spec *spec, const struct hutch__container *owner);
/* This policy allows no traffic at all. */
json_t *hutch__kube_policy_without_network(const struct hutch__container *owner);
/* This one lets out what egress/address_policy.h allows, and DNS. */
json_t *hutch__kube_policy_with_fence(const struct hutch__spec *spec,
                                      const struct hutch__container *owner);

/* The ConfigMap that holds this build's guest for each CPU type. */
json_t *hutch__kube_guest_config_map(const char *name);
