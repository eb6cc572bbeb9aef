#include "engine/kubernetes/lifecycle.h"

#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "egress/fence.h"
#include "engine/kubernetes/eviction.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/main_process.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/objects.h"
#include "engine/kubernetes/optional.h"
#include "engine/kubernetes/pod.h"
#include "engine/kubernetes/status.h"
#include "engine/kubernetes/waiting.h"
#include "engine/kubernetes/warning.h"

#define DELETE_COMMAND "delete --ignore-not-found --wait=false"

enum {
    INSTANCE_DIGITS = 10,
    /* More pods than a start needs to drop each optional setting and try each main process. */
    POD_ATTEMPTS_MAX = 8,
};

/* Some clusters apply their rules for pods to the StatefulSet already. */
static int create_stateful_set(const struct hutch__call *call, json_t *wanted, json_t **out,
                               hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf warning = { 0 };
    for (;;) {
        HUTCH_AUTO(hutch_error) problem = NULL;
        if (hutch__kubectl_create(call, wanted, out, &problem) == 0)
            break;
        struct hutch__kube_refusal refusal = { .message = hutch_error_message(problem),
                                               .template =
                                                   hutch__kube_json_at(wanted, "spec/template"),
                                               .is_new = true };
        json_auto_t *patch = NULL;
        HUTCH_TRY(hutch__kube_drop_optional(call->spec, &refusal, &patch, &warning, err));
        if (!patch)
            return hutch__error_copy(err, problem);
    }
    hutch__kube_warn(call, &warning);
    return 0;
}

int hutch__kube_create(const struct hutch__call *call, const struct hutch__create_request *request,
                       struct hutch__container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__kube_check(call, err));
    struct hutch__hex instance;
    HUTCH_TRY(hutch__random_hex(&instance, INSTANCE_DIGITS, err));
    json_auto_t *wanted = hutch__kube_stateful_set(call, request, instance.text);
    /* This step ignores the cancel token. If kubectl were interrupted, the caller would not know
     * whether there is a StatefulSet to remove. */
    struct hutch__call uncancellable = *call;
    uncancellable.cancel = NULL;
    json_auto_t *created = NULL;
    HUTCH_TRY(create_stateful_set(&uncancellable, wanted, &created, err));
    return hutch__kube_container_from_objects(created, NULL, out, err);
}

/* This function takes ownership of `new_object`. */
static int create_unless_exists(const struct hutch__call *call, json_t *new_object,
                                hutch_error **err)
{
    json_auto_t *object = new_object;
    return hutch__ignore_error(HUTCH_EIN_USE, hutch__kubectl_create(call, object, NULL, err), err);
}

/* Creates the ConfigMap that holds the guests, unless it exists. It checks first, because a
 * creation that the cluster refuses as a duplicate still counts against the namespace's quota for a
 * while. */
static int ensure_guest_config_map(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_FREE char *name = hutch__kube_guest_config_map_name();
    if (!name)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf found = { 0 };
    HUTCH_TRY(hutch__kubectl(call, &found, err, "get configmap/%s --ignore-not-found --output=name",
                             name));
    return found.length ? 0 : create_unless_exists(call, hutch__kube_guest_config_map(name), err);
}

/* Each object gets its own call of kubectl, so that "already exists" for one of them cannot hide
 * the failure of another. A restart recreates any object that someone has deleted, except for the
 * PersistentVolumeClaim: an empty claim must not silently take the place of the sandbox's files. */
static int create_owned_objects(const struct hutch__call *call,
                                const struct hutch__container *container, hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    bool is_first_start = hutch__kube_was_never_started(container);
    /* A spec that was read from storage has the names of its variables, but not their values. */
    bool lacks_env_values = spec->env.count && !spec->env.items[0].value;
    if (is_first_start && lacks_env_values)
        return hutch__fail(
            err, HUTCH_EENGINE_FAILED,
            "its creation was interrupted; start it with its options, or destroy it");
    HUTCH_TRY(ensure_guest_config_map(call, err));
    if (is_first_start && hutch__kube_has_claim(spec))
        HUTCH_TRY(create_unless_exists(call, hutch__kube_claim(spec, container), err));
    if (spec->env.count && !lacks_env_values)
        HUTCH_TRY(create_unless_exists(call, hutch__kube_secret(spec, container), err));
    if (spec->network.kind == HUTCH_NETWORK_KIND_NONE)
        HUTCH_TRY(create_unless_exists(call, hutch__kube_policy_without_network(container), err));
    else if (hutch__container_has_fence(container))
        HUTCH_TRY(create_unless_exists(call, hutch__kube_policy_with_fence(spec, container), err));
    return 0;
}

static int scale_up(const struct hutch__call *call, const struct hutch__container *container,
                    hutch_error **err)
{
    /* clang-format off */
    json_t *patch = json_pack("{s{s{sn sn}} s{si}}",
        "metadata", "annotations", HUTCH_KUBE_UNFINISHED_ANNOTATION, HUTCH_KUBE_POD_ANNOTATION,
        "spec", "replicas", 1);
    /* clang-format on */
    int r = hutch__kubectl_patch(call, container, patch, err);
    if (r == HUTCH_ENOT_FOUND)
        return hutch__fail(err, HUTCH_EIN_USE, "it was deleted meanwhile; start it again");
    return r;
}

/* Deletes the pod. `template_patch`, which may be NULL, changes the pods that come after it. */
static int scale_down(const struct hutch__call *call, const struct hutch__container *container,
                      json_t *template_patch, hutch_error **err)
{
    json_t *spec = json_pack("{si}", "replicas", 0);
    if (template_patch)
        hutch__json_merge(&spec, json_pack("{sO}", "template", template_patch));
    json_t *patch = json_pack("{s{s{sn}} so}", "metadata", "annotations", HUTCH_KUBE_POD_ANNOTATION,
                              "spec", spec);
    int r = hutch__kubectl_patch(call, container, patch, err);
    if (r < 0)
        return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
    return hutch__kube_await_pod_deleted(call, container->name, err);
}

int hutch__kube_finish_start(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err)
{
    /* A dropped setting is known to have been the cause only once a pod runs without it. */
    HUTCH_AUTO_BUF struct hutch__buf setting_warning = { 0 };
    for (int attempt = 1;; attempt++) {
        HUTCH_CLEANUP(hutch__kube_pod_state_clear) struct hutch__kube_pod_state state = { 0 };
        HUTCH_AUTO(hutch_error) problem = NULL;
        if (hutch__kube_await_running(call, container->name, &state, &problem) == 0) {
            hutch__kube_record_pod(call, &state.container);
            hutch__kube_warn(call, &setting_warning);
            return 0;
        }
        if (!state.has_failed || !hutch__kube_was_made_by_hutch(container) ||
            attempt == POD_ATTEMPTS_MAX)
            return hutch__error_copy(err, problem);

        json_auto_t *patch = NULL;
        HUTCH_AUTO_BUF struct hutch__buf process_warning = { 0 };
        struct hutch__kube_refusal refusal = {
            .message = state.report,
            .template = hutch__kube_json_at(state.container.document, "set/spec/template"),
            .is_new = hutch__kube_was_never_started(container),
        };
        /* FailedCreate is the admission's refusal, and FailedCreatePodSandBox the runtime's. */
        if (hutch__text_starts_with(state.report, "FailedCreate"))
            HUTCH_TRY(
                hutch__kube_drop_optional(call->spec, &refusal, &patch, &setting_warning, err));
        else
            HUTCH_TRY(hutch__kube_replace_main_process(call, &state.container, &patch,
                                                       &process_warning, err));
        if (!patch)
            return hutch__error_copy(err, problem);
        /* The change stays in the StatefulSet, so it also holds for every later pod. */
        HUTCH_TRY(scale_down(call, container, patch, err));
        hutch__kube_warn(call, &process_warning);
        HUTCH_TRY(scale_up(call, container, err));
    }
}

/* A pod whose main process has exited is replaced. Kubernetes would restart that process only after
 * a growing delay, and would keep the old files in the pod's emptyDir volumes. The process may be
 * an entrypoint that outlasted the wait of the last start. */
static int delete_exited_pod(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err)
{
    json_auto_t *patch = NULL;
    HUTCH_AUTO_BUF struct hutch__buf warning = { 0 };
    if (call->spec->command_is_default && hutch__kube_was_made_by_hutch(container))
        HUTCH_TRY(hutch__kube_replace_main_process(call, container, &patch, &warning, err));
    HUTCH_TRY(scale_down(call, container, patch, err));
    hutch__kube_warn(call, &warning);
    return 0;
}

int hutch__kube_start(const struct hutch__call *call, const struct hutch__container *container,
                      bool owned, struct hutch__transport *out, hutch_error **err)
{
    (void)owned;
    (void)out;
    if (hutch__kube_was_made_by_hutch(container))
        HUTCH_TRY(create_owned_objects(call, container, err));
    hutch__kube_report_eviction(call, container);
    if (hutch__kube_termination(container))
        HUTCH_TRY(delete_exited_pod(call, container, err));
    HUTCH_TRY(scale_up(call, container, err));
    return hutch__kube_finish_start(call, container, err);
}

int hutch__kube_stop(const struct hutch__call *call, const struct hutch__container *container,
                     uint64_t grace_ms, hutch_error **err)
{
    /* The grace period is fixed in the pod's spec. */
    (void)grace_ms;
    hutch__kube_report_eviction(call, container);
    return scale_down(call, container, NULL, err);
}

/* Our record says that the sandbox is now permanent, but clients on other machines cannot read it.
 * They rely on HUTCH_EPHEMERAL_LABEL, so this removes that label. */
int hutch__kube_make_permanent(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    return hutch__kubectl_patch(
        call, container, json_pack("{s{s{sn}}}", "metadata", "labels", HUTCH_EPHEMERAL_LABEL), err);
}

/* The StatefulSet is deleted first, so that the cluster deletes what it owned even if this call is
 * interrupted. It is selected by its instance label, since another client may have reused its name
 * by now. */
int hutch__kube_remove(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err)
{
    const char *instance = hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL);
    if (!instance)
        return hutch__kubectl(call, NULL, err, DELETE_COMMAND " statefulset.apps/%s",
                              container->name);
    HUTCH_AUTO_FREE char *owned_name = hutch__kube_owned_name(container->name, instance);
    if (!owned_name)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__kubectl(
        call, NULL, err,
        DELETE_COMMAND " statefulsets.apps --field-selector=metadata.name=%s --selector=%s=%s",
        container->name, HUTCH_KUBE_INSTANCE_LABEL, instance));
    HUTCH_TRY(hutch__kubectl(call, NULL, err,
                             DELETE_COMMAND " pvc/%s secret/%s networkpolicy.networking.k8s.io/%s",
                             owned_name, owned_name, owned_name));
    if (!hutch__kube_claim_name(container))
        return 0;
    return hutch__kube_await_claim_deleted(call, owned_name, err);
}

/* `context` is a JSON object, whose keys collect the names of the ConfigMaps that are mounted. */
static int collect_used_config_maps(void *context, const struct hutch__container *container,
                                    hutch_error **err)
{
    const json_t *volumes = hutch__kube_volumes(container);
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const char *name = hutch__kube_string_at(json_array_get(volumes, i), "configMap/name");
        if (json_object_set(context, name, json_true()) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

static bool is_guest_config_map_name(const char *name)
{
    return hutch__text_starts_with(name, HUTCH_KUBE_GUESTS_PREFIX) &&
           hutch__text_consists_of(name + strlen(HUTCH_KUBE_GUESTS_PREFIX), HUTCH_HEX_DIGITS, 1,
                                   SIZE_MAX);
}

/* Deletes the ConfigMaps of guests that no sandbox mounts. */
int hutch__kube_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    json_auto_t *maps = NULL;
    HUTCH_TRY(hutch__kubectl_get(call, &maps, err, "configmaps --selector=%s=true",
                                 HUTCH_KUBE_GUESTS_LABEL));
    json_auto_t *used = json_object();
    HUTCH_TRY(hutch__kube_list(call, collect_used_config_maps, used, err));
    for (size_t i = 0; i < json_array_size(maps); i++) {
        const char *name = hutch__kube_string_at(json_array_get(maps, i), "metadata/name");
        if (json_object_get(used, name) || !is_guest_config_map_name(name))
            continue;
        HUTCH_TRY(hutch__kubectl(call, NULL, err, DELETE_COMMAND " configmap/%s", name));
        visit(call->user_data, &(hutch_pruned){ .kind = "leftover", .name = name });
    }
    return 0;
}
