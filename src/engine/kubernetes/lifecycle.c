/* Clients on other machines share no lock with us. So the StatefulSet comes first, with no replica,
 * which settles whose name it is; whoever starts it first then makes its parts. */
#include "engine/kubernetes/lifecycle.h"

#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/objects.h"
#include "engine/kubernetes/status.h"
#include "engine/kubernetes/waiting.h"

enum { INSTANCE_DIGITS = 10 };

static int unless(int harmless, int r, hutch_error **err)
{
    if (r != harmless)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__kube_create(const struct hutch__call *call,
                       const struct hutch__create_request *blueprint, struct hutch__container *out,
                       hutch_error **err)
{
    struct hutch__hex instance;
    HUTCH_TRY(hutch__kube_check(call, err));
    HUTCH_TRY(hutch__random_hex(&instance, INSTANCE_DIGITS, err));
    json_auto_t *wanted = hutch__kube_stateful_set(call, blueprint, instance.text);
    json_auto_t *made = NULL;
    /* Not cancellable, or nobody would know whether there is one to remove. */
    struct hutch__call steady = *call;
    steady.cancel = NULL;
    HUTCH_TRY(hutch__kubectl_create(&steady, wanted, &made, err));
    return hutch__kube_container(made, NULL, out, err);
}

/* A creation that is refused as a duplicate would still count against a quota for a while. */
static int ensure_guests(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf found = { 0 };
    HUTCH_TRY(hutch__kubectl(call,
                             hutch__path("get configmap/%s --ignore-not-found --output=name",
                                         hutch__kube_guests_map_name().text)
                                 .text,
                             &found, err));
    if (found.length)
        return 0;
    json_auto_t *map = hutch__kube_guests_map();
    return unless(HUTCH_EIN_USE, hutch__kubectl_create(call, map, NULL, err), err);
}

/* One call each, so that one that exists cannot hide another's failure. A restart makes again what
 * may have been deleted, but no empty claim in place of the files. */
static int make_parts(const struct hutch__call *call, const struct hutch__container *container,
                      hutch_error **err)
{
    bool is_first = hutch__kube_at(container->document,
                                   "set/metadata/annotations/" HUTCH_KUBE_UNFINISHED_ANNOTATION);
    const json_t *env = json_object_get(call->options, "env");
    bool knows_env = !json_is_null(json_object_iter_value(json_object_iter((json_t *)env)));
    if (is_first && !knows_env)
        return hutch__fail(
            err, HUTCH_EENGINE_FAILED,
            "its creation was interrupted; start it with its options, or destroy it");
    HUTCH_TRY(ensure_guests(call, err));
    json_auto_t *parts = hutch__kube_parts(call, container);
    if (!parts)
        return hutch__fail_memory(err);
    size_t i;
    const json_t *part;
    json_array_foreach(parts, i, part) {
        const char *kind = hutch__kube_text(part, "kind");
        if (is_first || strcmp(kind, "NetworkPolicy") == 0 ||
            (knows_env && strcmp(kind, "Secret") == 0))
            HUTCH_TRY(unless(HUTCH_EIN_USE, hutch__kubectl_create(call, part, NULL, err), err));
    }
    return 0;
}

/* With the uid, it fails rather than change another sandbox of the same name. */
static int scale(const struct hutch__call *call, const struct hutch__container *container,
                 int replicas, hutch_error **err)
{
    struct hutch__path line = hutch__path(
        "patch statefulset.apps/%s --type=merge "
        "--patch={\"metadata\":{\"uid\":\"%s\"%s},\"spec\":{\"replicas\":%d}}",
        container->name, container->id,
        replicas ? ",\"annotations\":{\"" HUTCH_KUBE_UNFINISHED_ANNOTATION "\":null}" : "",
        replicas);
    return hutch__kubectl(call, line.text, NULL, err);
}

int hutch__kube_start(const struct hutch__call *call, const struct hutch__container *container,
                      bool owned, struct hutch__transport *out, hutch_error **err)
{
    (void)owned;
    (void)out;
    if (hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL))
        HUTCH_TRY(make_parts(call, container, err));
    /* A new pod has no delay before its restart, and empty scratch volumes. */
    if (hutch__kube_ending(container))
        HUTCH_TRY(hutch__kube_stop(call, container, 0, err));
    int r = scale(call, container, 1, err);
    if (r == HUTCH_ENOT_FOUND)
        return hutch__fail(err, HUTCH_EIN_USE, "it was deleted meanwhile; start it again");
    HUTCH_TRY(r);
    return hutch__kube_await_running(call, container->name, err);
}

int hutch__kube_stop(const struct hutch__call *call, const struct hutch__container *container,
                     uint64_t grace_ms, hutch_error **err)
{
    (void)grace_ms;
    int r = scale(call, container, 0, err);
    return r < 0 ? unless(HUTCH_ENOT_FOUND, r, err)
                 : hutch__kube_await_no_pod(call, container->name, err);
}

/* Clients on other machines do not have our record, so the cluster has to tell them. */
int hutch__kube_make_permanent(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    struct hutch__path line = hutch__path(
        "patch statefulset.apps/%s --type=merge "
        "--patch={\"metadata\":{\"uid\":\"%s\",\"labels\":{\"" HUTCH_EPHEMERAL_LABEL "\":null}}}",
        container->name, container->id);
    return hutch__kubectl(call, line.text, NULL, err);
}

#define DELETE "delete --ignore-not-found --wait=false "

/* The set goes first: should this be interrupted, the cluster collects what it owned. It is chosen
 * by its instance, since its name may be another client's by now. */
int hutch__kube_remove(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err)
{
    const char *instance = hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL);
    if (!instance)
        return hutch__kubectl(call, hutch__path(DELETE "statefulset.apps/%s", container->name).text,
                              NULL, err);
    struct hutch__path part = hutch__kube_part_name(container->name, instance);
    struct hutch__path set = hutch__path(
        DELETE
        "statefulsets.apps --field-selector=metadata.name=%s --selector=" HUTCH_KUBE_INSTANCE_LABEL
        "=%s",
        container->name, instance);
    struct hutch__path parts =
        hutch__path(DELETE "pvc/%s secret/%s networkpolicy.networking.k8s.io/%s", part.text,
                    part.text, part.text);
    HUTCH_TRY(hutch__kubectl(call, set.text, NULL, err));
    HUTCH_TRY(hutch__kubectl(call, parts.text, NULL, err));
    return hutch__kube_claim_name(container) ? hutch__kube_await_no_claim(call, part.text, err) : 0;
}

static int note_maps(void *used, const struct hutch__container *container, hutch_error **err)
{
    size_t i;
    const json_t *volume;
    json_array_foreach(hutch__kube_at(container->document, "set/spec/template/spec/volumes"), i,
                       volume) {
        if (json_object_set(used, hutch__kube_text(volume, "configMap/name"), json_true()) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

int hutch__kube_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    json_auto_t *maps = NULL;
    json_auto_t *used = json_object();
    HUTCH_TRY(hutch__kubectl_get(call, "configmaps --selector=" HUTCH_KUBE_GUESTS_LABEL "=true",
                                 &maps, err));
    HUTCH_TRY(hutch__kube_list(call, note_maps, used, err));
    for (size_t i = 0; i < json_array_size(maps); i++) {
        const char *name = hutch__kube_text(json_array_get(maps, i), "metadata/name");
        if (json_object_get(used, name) || !hutch__text_matches(name, "hutch-guest-[0-9a-f]+"))
            continue;
        HUTCH_TRY(hutch__kubectl(call, hutch__path(DELETE "configmap/%s", name).text, NULL, err));
        visit(call->user_data, &(hutch_pruned){ "leftover", name });
    }
    return 0;
}
