#include "engine/kubernetes/status.h"

#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/names.h"
#include "engine/program/labels.h"

enum {
    /* A StatefulSet that has still never been started at this age counts as an interrupted
     * creation, and no longer as `pending`. */
    CREATION_MAX_US = 600 * 1000000,
    LOG_ATTEMPTS = 20,
    LOG_RETRY_MS = 250,
};

static const json_t *find_sandbox_container(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (hutch__kube_string_equals(json_array_get(list, i), "name", HUTCH_KUBE_CONTAINER))
            return json_array_get(list, i);
    return NULL;
}

const json_t *hutch__kube_container_status(const struct hutch__container *container)
{
    return find_sandbox_container(
        hutch__kube_json_at(container->document, "pod/status/containerStatuses"));
}

const json_t *hutch__kube_pod_container(const struct hutch__container *container)
{
    return find_sandbox_container(hutch__kube_json_at(container->document, "pod/spec/containers"));
}

bool hutch__kube_was_made_by_hutch(const struct hutch__container *container)
{
    return hutch__json_string(container->labels, HUTCH_KUBE_INSTANCE_LABEL) != NULL;
}

const json_t *hutch__kube_termination(const struct hutch__container *container)
{
    const json_t *status = hutch__kube_container_status(container);
    const json_t *termination = hutch__kube_json_at(status, "state/terminated");
    if (!termination)
        termination = hutch__kube_json_at(status, "lastState/terminated");
    /* A restart proves that the process exited, even if the cluster has lost the details. */
    if (!termination && json_integer_value(json_object_get(status, "restartCount")))
        termination = status;
    return termination;
}

bool hutch__kube_is_scaled_up(const struct hutch__container *container)
{
    return json_integer_value(hutch__kube_json_at(container->document, "set/spec/replicas")) != 0;
}

bool hutch__kube_was_never_started(const struct hutch__container *container)
{
    return hutch__kube_json_at(container->document,
                               "set/metadata/annotations/" HUTCH_KUBE_UNFINISHED_ANNOTATION);
}

bool hutch__kube_pod_is_being_deleted(const struct hutch__container *container)
{
    return hutch__kube_json_at(container->document, "pod/metadata/deletionTimestamp");
}

const json_t *hutch__kube_volumes(const struct hutch__container *container)
{
    return hutch__kube_json_at(container->document, "set/spec/template/spec/volumes");
}

const char *hutch__kube_claim_name(const struct hutch__container *container)
{
    const json_t *volumes = hutch__kube_volumes(container);
    for (size_t i = 0; i < json_array_size(volumes); i++) {
        const char *name =
            hutch__kube_string_at(json_array_get(volumes, i), "persistentVolumeClaim/claimName");
        if (*name)
            return name;
    }
    return NULL;
}

/* A container's labels are stored partly as labels and partly as annotations (see objects.c). Where
 * both have a key, the annotation wins, so that a user's label cannot pass for one of hutch's
 * annotations. HUTCH_KUBE_INSTANCE_LABEL is the exception, since hutch stores that one as a
 * label. */
static json_t *merge_labels(const json_t *set)
{
    json_t *annotations = hutch__kube_json_at(set, "metadata/annotations");
    json_t *labels = hutch__kube_json_at(set, "metadata/labels");
    json_t *instance = json_object_get(labels, HUTCH_KUBE_INSTANCE_LABEL);
    json_t *merged = json_object();
    if (json_is_object(labels))
        hutch__json_merge(&merged, json_incref(labels));
    if (json_is_object(annotations))
        hutch__json_merge(&merged, json_incref(annotations));
    if (instance)
        hutch__json_merge(&merged, json_pack("{sO}", HUTCH_KUBE_INSTANCE_LABEL, instance));
    return merged;
}

/* The name, the uid and the instance label become arguments of kubectl, so each must be a plain
 * word. */
static bool has_safe_names(const struct hutch__inspect_result *result)
{
    const char *instance = hutch__json_string_or(result->labels, HUTCH_KUBE_INSTANCE_LABEL, "");
    return hutch__kube_is_object_name(result->name) && hutch__kube_is_object_name(result->id) &&
           hutch__text_consists_of(instance, HUTCH_ALPHANUMERIC "_.-", 0, SIZE_MAX);
}

bool hutch__kube_is_running(const struct hutch__container *container)
{
    return hutch__kube_is_scaled_up(container) && !hutch__kube_pod_is_being_deleted(container) &&
           hutch__kube_json_at(hutch__kube_container_status(container), "state/running") &&
           !hutch__kube_termination(container);
}

static bool is_being_created(const struct hutch__container *container)
{
    struct hutch__timestamp cutoff =
        hutch__timestamp(hutch__clock_us(CLOCK_REALTIME) - CREATION_MAX_US);
    return hutch__kube_was_never_started(container) &&
           strcmp(container->created_at, cutoff.text) > 0;
}

int hutch__kube_container_from_objects(json_t *set, json_t *pod, struct hutch__container *out,
                                       hutch_error **err)
{
    json_auto_t *labels = merge_labels(set);
    if (!labels)
        return hutch__fail_memory(err);
    const json_t *template = hutch__kube_json_at(set, "spec/template/spec/containers/0");
    struct hutch__inspect_result result = {
        .name = hutch__kube_string_at(set, "metadata/name"),
        .id = hutch__kube_string_at(set, "metadata/uid"),
        .created_at = hutch__kube_string_at(set, "metadata/creationTimestamp"),
        .image = hutch__json_string(template, "image"),
        .working_dir = hutch__json_string(template, "workingDir"),
        .labels = labels,
    };
    if (!has_safe_names(&result))
        return hutch__fail(
            err, HUTCH_EENGINE_FAILED,
            "kubectl gave a StatefulSet with no valid name; check `containerBinary`");
    HUTCH_TRY(hutch__container_from_inspect(&result, out, err));
    if (json_object_set(out->document, "set", set) < 0)
        return hutch__fail_memory(err);
    bool owns_pod = hutch__kube_string_equals(pod, "metadata/ownerReferences/0/uid", result.id);
    if (pod && json_object_set(out->document, owns_pod ? "pod" : "otherPod", pod) < 0)
        return hutch__fail_memory(err);

    /* The pod's first volume has one file for each guest; see add_guests() in pod.c. */
    if (out->mounted_guests)
        out->mounted_guests =
            json_array_size(hutch__kube_json_at(hutch__kube_volumes(out), "0/configMap/items"));
    out->running = hutch__kube_is_running(out);
    if (!out->running && !hutch__kube_termination(out))
        out->pending = hutch__kube_is_scaled_up(out) || is_being_created(out);
    return 0;
}

/* `objects` is an array of StatefulSets and pods. This calls `visit` for each StatefulSet that is
 * not being deleted. */
static int visit_containers(const json_t *objects, hutch__container_fn visit, void *context,
                            hutch_error **err)
{
    json_auto_t *pods_by_name = json_object();
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        if (hutch__kube_string_equals(object, "kind", "Pod") &&
            json_object_set(pods_by_name, hutch__kube_string_at(object, "metadata/name"), object) <
                0)
            return hutch__fail_memory(err);
    }
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        if (!hutch__kube_string_equals(object, "kind", "StatefulSet") ||
            hutch__kube_json_at(object, "metadata/deletionTimestamp"))
            continue;
        HUTCH_AUTO_FREE char *pod_name =
            hutch__text_format(HUTCH_KUBE_POD_NAME, hutch__kube_string_at(object, "metadata/name"));
        if (!pod_name)
            return hutch__fail_memory(err);
        json_t *pod = json_object_get(pods_by_name, pod_name);
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(hutch__kube_container_from_objects(object, pod, &container, err));
        HUTCH_TRY(visit(context, &container, err));
    }
    return 0;
}

static int copy_container(void *context, const struct hutch__container *container,
                          hutch_error **err)
{
    (void)err;
    struct hutch__container *out = context;
    hutch__container_clear(out);
    *out = *container;
    json_incref(out->document);
    return 0;
}

int hutch__kube_find(const struct hutch__call *call, const char *name, struct hutch__container *out,
                     hutch_error **err)
{
    if (!hutch__kube_is_object_name(name))
        return 0;
    json_auto_t *objects = NULL;
    HUTCH_TRY(hutch__kubectl_get(call, &objects, err,
                                 "statefulset.apps/%s pod/" HUTCH_KUBE_POD_NAME, name, name));
    return visit_containers(objects, copy_container, out, err);
}

int hutch__kube_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                     hutch_error **err)
{
    json_auto_t *objects = NULL;
    HUTCH_TRY(hutch__kubectl_get(call, &objects, err,
                                 "statefulsets.apps,pods --selector=mastra.sandbox=true"));
    return visit_containers(objects, visit, context, err);
}

/* The kubelet removes an old container before the pod's status names the new one. In between it
 * sends an error message in place of the log, which gives HUTCH_ENOT_FOUND here. */
static int read_log_of_run(const struct hutch__call *call, const char *name, bool is_previous,
                           struct hutch__buf *out)
{
    int r = hutch__kubectl(call, out, NULL,
                           "logs " HUTCH_KUBE_POD_NAME
                           " --container=%s --tail=20 --limit-bytes=1024 --previous=%s",
                           name, HUTCH_KUBE_CONTAINER, is_previous ? "true" : "false");
    if (hutch__text_starts_with(hutch__buf_text(out), "unable to retrieve container logs"))
        r = HUTCH_ENOT_FOUND;
    if (r < 0)
        hutch__buf_clear(out);
    return r;
}

/* The kubelet soon restarts a process that has exited, and the new one may have printed nothing
 * yet. So the previous run is read if there is one. */
void hutch__kube_read_log(const struct hutch__call *call, const char *name, struct hutch__buf *out)
{
    for (int attempt = 0; attempt < LOG_ATTEMPTS; attempt++) {
        if (read_log_of_run(call, name, true, out) == 0 ||
            read_log_of_run(call, name, false, out) != HUTCH_ENOT_FOUND ||
            hutch__cancel_sleep(call->cancel, LOG_RETRY_MS, NULL) < 0)
            return;
    }
}

void hutch__kube_read_exit_log(const struct hutch__call *call,
                               const struct hutch__container *container, struct hutch__buf *out)
{
    HUTCH_AUTO_CONTAINER(current);
    hutch__kube_find(call, container->name, &current, NULL);
    const json_t *termination = hutch__kube_termination(&current);
    const json_t *status = hutch__kube_json_at(current.document, "pod/status");
    if (json_object_get(status, "reason")) {
        hutch__buf_printf(out, "the node ended its pod (%.100s: %.*s)",
                          hutch__kube_string_at(status, "reason"), HUTCH_KUBE_MESSAGE_MAX,
                          hutch__kube_string_at(status, "message"));
        return;
    }
    if (!termination) {
        hutch__buf_printf(out, "its pod went away as it started; start it again");
        return;
    }
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    hutch__kube_read_log(call, current.name, &log);
    hutch__buf_printf(out,
                      "its main process ended (%s), and must keep running; check `command` "
                      "and `entrypoint`, or the image's own. %s",
                      hutch__kube_string_at(termination, "reason"),
                      hutch__kube_string_at(termination, "message"));
    if (log.length)
        hutch__buf_printf(out, "Its output: %s", log.data);
}
