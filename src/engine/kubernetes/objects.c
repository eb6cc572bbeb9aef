#include "engine/kubernetes/objects.h"

#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/program/labels.h"
#include "state/programs.h"

#define DEFAULT_STORAGE "10Gi"

struct hutch__path hutch__kube_part_name(const char *name, const char *instance)
{
    return hutch__path("%s-%s", name, instance);
}

struct hutch__path hutch__kube_guests_map_name(void)
{
    struct hutch__path hashes = { "" };
    for (size_t i = 0; hutch__guests[i]; i++)
        hashes = hutch__path("%s%s", hashes.text, hutch__guests[i]->hash);
    return hutch__path("hutch-guest-%.16s", hutch__sha256(hashes.text, strlen(hashes.text)).text);
}

json_t *hutch__kube_guests_map(void)
{
    json_auto_t *programs = json_object();
    for (size_t i = 0; hutch__guests[i]; i++)
        if (json_object_set_new(
                programs, hutch__guests[i]->cpu,
                hutch__base64_encode(hutch__guests[i]->bytes, hutch__guests[i]->size)) < 0)
            return NULL;
    return json_pack("{ss ss s{ss s{ss}} sb sO}", "apiVersion", "v1", "kind", "ConfigMap",
                     "metadata", "name", hutch__kube_guests_map_name().text, "labels",
                     HUTCH_KUBE_GUESTS_LABEL, "true", "immutable", true, "binaryData", programs);
}

/* A value that no label can hold becomes an annotation under the same key. The pod gets none of
 * those, since plugins take orders from them. */
static json_t *metadata_of(const json_t *wanted, const char *instance)
{
    json_auto_t *metadata = json_pack("{s{}s{}}", "labels", "annotations");
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)wanted, key, value) {
        bool fits = hutch__text_matches(json_string_value(value),
                                        "([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?");
        if (json_object_set(json_object_get(metadata, fits ? "labels" : "annotations"), key,
                            value) < 0)
            return NULL;
    }
    return json_object_set_new(json_object_get(metadata, "labels"), HUTCH_KUBE_INSTANCE_LABEL,
                               json_string(instance)) < 0
               ? NULL
               : HUTCH_TAKE(metadata);
}

json_t *hutch__kube_stateful_set(const struct hutch__call *call,
                                 const struct hutch__create_request *blueprint,
                                 const char *instance)
{
    json_auto_t *manifest = hutch__json_copy(blueprint->manifest);
    json_auto_t *metadata = metadata_of(blueprint->labels, instance);
    /* The cluster's own time is in whole seconds. */
    if (json_object_set_new(manifest, "createdAt", json_string(hutch__timestamp_now().text)) < 0 ||
        json_object_set_new(metadata, "name", json_string(blueprint->name)) < 0 ||
        json_object_update_new(json_object_get(metadata, "annotations"),
                               json_pack("{so ss ss}", HUTCH_MANIFEST_LABEL,
                                         hutch__label_encode(manifest), HUTCH_GUEST_LABEL, "true",
                                         HUTCH_KUBE_UNFINISHED_ANNOTATION, "true")) < 0)
        return NULL;
    /* An ordered set would not scale down past a pod that is unwell. */
    return json_pack(
        "{ss ss sO s{si ss ss s{s{ss}} s{s{sO} so}}}", "apiVersion", "apps/v1", "kind",
        "StatefulSet", "metadata", metadata, "spec", "replicas", 0, "serviceName", blueprint->name,
        "podManagementPolicy", "Parallel", "selector", "matchLabels", HUTCH_KUBE_INSTANCE_LABEL,
        instance, "template", "metadata", "labels", json_object_get(metadata, "labels"), "spec",
        hutch__kube_pod_spec(call, hutch__kube_part_name(blueprint->name, instance).text));
}

static json_t *claim(const json_t *options)
{
    return json_pack("{ss ss s{s[s] ss* s{s{ss}}}}", "apiVersion", "v1", "kind",
                     "PersistentVolumeClaim", "spec", "accessModes", "ReadWriteOnce",
                     "storageClassName", hutch__json_string(options, "storageClass"), "resources",
                     "requests", "storage",
                     hutch__json_string_or(options, "storage", DEFAULT_STORAGE));
}

/* A key cannot hold every name, so it is the name's hash. */
static json_t *secret(json_t *env)
{
    json_auto_t *values = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(env, name, value) {
        if (json_object_set(values, hutch__sha256(name, strlen(name)).text, value) < 0)
            return NULL;
    }
    return json_pack("{ss ss sb sO}", "apiVersion", "v1", "kind", "Secret", "immutable", true,
                     "stringData", values);
}

static json_t *policy(const char *instance)
{
    return json_pack("{ss ss s{s{s{ss}} s[ss]}}", "apiVersion", "networking.k8s.io/v1", "kind",
                     "NetworkPolicy", "spec", "podSelector", "matchLabels",
                     HUTCH_KUBE_INSTANCE_LABEL, instance, "policyTypes", "Ingress", "Egress");
}

json_t *hutch__kube_parts(const struct hutch__call *call, const struct hutch__container *container)
{
    const json_t *options = call->options;
    const char *instance = hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL);
    json_t *env = json_object_get(options, "env");
    json_auto_t *parts = json_array();
    if ((hutch__kube_has_claim(options) && json_array_append_new(parts, claim(options)) < 0) ||
        (json_object_size(env) && json_array_append_new(parts, secret(env)) < 0) ||
        (json_object_get(options, "network") && json_array_append_new(parts, policy(instance)) < 0))
        return NULL;
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_object_set_new(json_array_get(parts, i), "metadata",
                                json_pack("{ss s{ss ss} s[{ss ss ss ss}]}", "name",
                                          hutch__kube_part_name(container->name, instance).text,
                                          "labels", "mastra.sandbox", "true",
                                          HUTCH_KUBE_INSTANCE_LABEL, instance, "ownerReferences",
                                          "apiVersion", "apps/v1", "kind", "StatefulSet", "name",
                                          container->name, "uid", container->id)) < 0)
            return NULL;
    return HUTCH_TAKE(parts);
}
