/* The names and the labels that hutch gives to objects in a cluster. */
#pragma once

#include "engine/engine.h"

/* The printf() format that gives the name of a pod from the name of its StatefulSet. */
#define HUTCH_KUBE_POD_NAME "%s-0"
/* The name of the one container in a sandbox's pod. */
#define HUTCH_KUBE_CONTAINER "sandbox"
/* A random value, which tells a sandbox from any earlier or later sandbox of the same name. */
#define HUTCH_KUBE_INSTANCE_LABEL "hutch.instance"
/* The label of the ConfigMaps that hold the guest, which sandboxes share. */
#define HUTCH_KUBE_GUESTS_LABEL "hutch.guests"
/* The name of such a ConfigMap is this prefix and some hex digits. */
#define HUTCH_KUBE_GUESTS_PREFIX "hutch-guest-"
/* A new StatefulSet has this annotation, and no pod. Its first start creates the objects that it
 * owns (see objects.h), and then removes the annotation. */
#define HUTCH_KUBE_UNFINISHED_ANNOTATION "hutch.unfinished"
/* The annotation of a StatefulSet that holds the uid of its pod; see eviction.h. */
#define HUTCH_KUBE_POD_ANNOTATION "hutch.pod"
/* The label of a node that gives its CPU type. */
#define HUTCH_KUBE_ARCH_LABEL "kubernetes.io/arch"

/* The engine's `name_container`, which gives the name of a sandbox's StatefulSet. */
struct hutch__container_name hutch__kube_name_container(const char *wanted);
/* Whether `name` could be the name or the uid of an object. Such a text is safe to use as an
 * argument of kubectl. */
bool hutch__kube_is_object_name(const char *name);
/* Turns the name that uname has for a CPU type into the name that Kubernetes has for it. */
const char *hutch__kube_node_arch(const char *cpu);

/* The functions below return a string that the caller frees, or NULL if memory runs out. */

/* The name that a sandbox's PersistentVolumeClaim, Secret and NetworkPolicy all have. */
char *hutch__kube_owned_name(const char *container_name, const char *instance);
/* The name of the ConfigMap for this build's guests, which contains a hash of their content. */
char *hutch__kube_guest_config_map_name(void);
