#include "engine/kubernetes/objects.h"

#include <string.h>

#include "base/json/base64.h"
#include "base/text.h"
#include "egress/address_policy.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/optional.h"
#include "engine/program/labels.h"
#include "state/programs.h"

#define DEFAULT_STORAGE "10Gi"

enum { LABEL_VALUE_MAX = 63 };

static bool is_valid_label_value(const char *value)
{
    if (!*value)
        return true;
    return hutch__text_consists_of(value, HUTCH_ALPHANUMERIC "_.-", 1, LABEL_VALUE_MAX) &&
           strchr(HUTCH_ALPHANUMERIC, value[0]) &&
           strchr(HUTCH_ALPHANUMERIC, value[strlen(value) - 1]);
}

/* A value that a Kubernetes label cannot hold becomes an annotation with the same key. */
static json_t *stateful_set_metadata(const struct hutch__create_request *request,
                                     const char *instance)
{
    json_auto_t *labels = json_object();
    json_auto_t *annotations = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(request->labels, key, value) {
        json_t *place = is_valid_label_value(json_string_value(value)) ? labels : annotations;
        if (json_object_set(place, key, value) < 0)
            return NULL;
    }
    if (json_object_set_new(labels, HUTCH_KUBE_INSTANCE_LABEL, json_string(instance)) < 0)
        return NULL;
    /* clang-format off */
    json_t *own_annotations = json_pack("{so ss ss}",
        HUTCH_MANIFEST_LABEL, hutch__label_encode_manifest(request->manifest),
        HUTCH_GUEST_LABEL, "true",
        HUTCH_KUBE_UNFINISHED_ANNOTATION, "true");
    /* clang-format on */
    if (json_object_update_new(annotations, own_annotations) < 0)
        return NULL;
    return json_pack("{sO sO ss}", "labels", labels, "annotations", annotations, "name",
                     request->name);
}

/* The pod gets the StatefulSet's labels, but only the annotations of the option `podAnnotations`,
 * because the cluster's plugins take a pod's annotations as instructions. */
static json_t *pod_template(const struct hutch__call *call, json_t *labels, const char *owned_name)
{
    const struct hutch__pair_list *given = &call->spec->kubernetes.pod_annotations;
    json_t *annotations = json_object();
    for (size_t i = 0; i < given->count; i++)
        hutch__json_merge(&annotations,
                          json_pack("{ss}", given->items[i].name, given->items[i].value));
    json_auto_t *template = json_pack("{s{sO so} so}", "metadata", "labels", labels, "annotations",
                                      annotations, "spec", hutch__kube_pod_spec(call, owned_name));
    return hutch__kube_add_optional(template) < 0 ? NULL : HUTCH_TAKE(template);
}

json_t *hutch__kube_stateful_set(const struct hutch__call *call,
                                 const struct hutch__create_request *request, const char *instance)
{
    json_auto_t *metadata = stateful_set_metadata(request, instance);
    HUTCH_AUTO_FREE char *owned_name = hutch__kube_owned_name(request->name, instance);
    if (!metadata || !owned_name)
        return NULL;
    /* podManagementPolicy is "Parallel" because, with the default, a StatefulSet does not scale
     * down while its pod is unhealthy. */
    /* clang-format off */
    return json_pack("{ss ss sO s{si ss ss s{s{ss}} so}}",
        "apiVersion", "apps/v1",
        "kind", "StatefulSet",
        "metadata", metadata,
        "spec",
            "replicas", 0,
            "serviceName", request->name,
            "podManagementPolicy", "Parallel",
            "selector", "matchLabels", HUTCH_KUBE_INSTANCE_LABEL, instance,
            "template", pod_template(call, json_object_get(metadata, "labels"), owned_name));
    /* clang-format on */
}

static const char *instance_of(const struct hutch__container *container)
{
    return hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL);
}

/* The owner reference makes the cluster delete the object when the StatefulSet is deleted. */
static json_t *owned_metadata(const struct hutch__container *owner)
{
    HUTCH_AUTO_FREE char *name = hutch__kube_owned_name(owner->name, instance_of(owner));
    if (!name)
        return NULL;
    /* clang-format off */
    return json_pack("{ss s{ss ss} s[{ss ss ss ss}]}",
        "name", name,
        "labels",
            "mastra.sandbox", "true",
            HUTCH_KUBE_INSTANCE_LABEL, instance_of(owner),
        "ownerReferences",
            "apiVersion", "apps/v1",
            "kind", "StatefulSet",
            "name", owner->name,
            "uid", owner->id);
    /* clang-format on */
}

json_t *hutch__kube_claim(const struct hutch__spec *spec, const struct hutch__container *owner)
{
    const struct hutch__kubernetes_spec *kubernetes = &spec->kubernetes;
    const char *size = kubernetes->storage ? kubernetes->storage : DEFAULT_STORAGE;
    json_t *claim_spec = json_pack("{s[s] s{s{ss}}}", "accessModes", "ReadWriteOnce", "resources",
                                   "requests", "storage", size);
    hutch__json_set_text(&claim_spec, "storageClassName", kubernetes->storage_class);
    return json_pack("{ss ss so so}", "apiVersion", "v1", "kind", "PersistentVolumeClaim", "spec",
                     claim_spec, "metadata", owned_metadata(owner));
}

json_t *hutch__kube_secret(const struct hutch__spec *spec, const struct hutch__container *owner)
{
    json_auto_t *values = json_object();
    for (size_t i = 0; i < spec->env.count; i++) {
        const struct hutch__pair *variable = &spec->env.items[i];
        if (json_object_set_new(values, hutch__kube_secret_key(variable->name).text,
                                json_string(variable->value)) < 0)
            return NULL;
    }
    /* clang-format off */
    return json_pack("{ss ss sb sO so}",
        "apiVersion", "v1",
        "kind", "Secret",
        "immutable", true,
        "stringData", values,
        "metadata", owned_metadata(owner));
    /* clang-format on */
}

/* This function takes ownership of `spec`. */
static json_t *network_policy(const struct hutch__container *owner, json_t *spec)
{
    hutch__json_merge(&spec, json_pack("{s{s{ss}}}", "podSelector", "matchLabels",
                                       HUTCH_KUBE_INSTANCE_LABEL, instance_of(owner)));
    return json_pack("{ss ss so so}", "apiVersion", "networking.k8s.io/v1", "kind", "NetworkPolicy",
                     "spec", spec, "metadata", owned_metadata(owner));
}

json_t *hutch__kube_policy_without_network(const struct hutch__container *owner)
{
    return network_policy(owner, json_pack("{s[ss]}", "policyTypes", "Ingress", "Egress"));
}

/* The blocks of a NetworkPolicy have no order. So a rule that allows a range becomes a block, whose
 * exceptions are the earlier rules that close a part of it. */
static void add_block(json_t **blocks, const struct hutch__address_policy *policy, size_t index)
{
    const struct hutch__range *range = &policy->rules[index].range;
    json_auto_t *exceptions = json_array();
    for (size_t i = 0; i < index; i++) {
        const struct hutch__address_rule *earlier = &policy->rules[i];
        if (hutch__range_contains(&earlier->range, range))
            return;
        if (!earlier->allows && hutch__range_contains(range, &earlier->range))
            hutch__json_append(&exceptions, json_string(hutch__range_text(&earlier->range).text));
    }
    hutch__json_append(blocks, json_pack("{s{ss sO}}", "ipBlock", "cidr",
                                         hutch__range_text(range).text, "except", exceptions));
}

json_t *hutch__kube_policy_with_fence(const struct hutch__spec *spec,
                                      const struct hutch__container *owner)
{
    const struct hutch__text_list *allowed = &spec->network.allowed_private;
    HUTCH_AUTO_ADDRESS_POLICY(policy);
    if (!hutch__address_policy_init(&policy, allowed->items, allowed->count, false))
        return NULL;
    json_auto_t *blocks = json_array();
    for (size_t i = 0; i < policy.count; i++)
        if (policy.rules[i].allows)
            add_block(&blocks, &policy, i);
    /* Only the kubelet knows where the name server is: in a pod, on the node, or at a cloud's
     * link-local address. So port 53 is open at every address. A policy applies after a service's
     * port has been translated, and OpenShift's name servers then have the port 5353. */
    /* clang-format off */
    return network_policy(owner, json_pack("{s[s] s[{sO} {s[{sssi}{sssi}]} {s[{s{s{ss}}}] s[{sssi}{sssi}]}]}",
        "policyTypes", "Egress",
        "egress",
            "to", blocks,
            "ports", "protocol", "UDP", "port", 53, "protocol", "TCP", "port", 53,
            "to", "namespaceSelector", "matchLabels", "kubernetes.io/metadata.name", "openshift-dns",
            "ports", "protocol", "UDP", "port", 5353, "protocol", "TCP", "port", 5353));
    /* clang-format on */
}

json_t *hutch__kube_guest_config_map(const char *name)
{
    json_auto_t *programs = json_object();
    for (size_t i = 0; hutch__guests[i]; i++) {
        const struct hutch__program *guest = hutch__guests[i];
        if (json_object_set_new(programs, guest->cpu,
                                hutch__base64_encode(guest->bytes, guest->size)) < 0)
            return NULL;
    }
    /* clang-format off */
    return json_pack("{ss ss s{ss s{ss}} sb sO}",
        "apiVersion", "v1",
        "kind", "ConfigMap",
        "metadata",
            "name", name,
            "labels", HUTCH_KUBE_GUESTS_LABEL, "true",
        "immutable", true,
        "binaryData", programs);
    /* clang-format on */
}
