#include "engine/kubernetes/eviction.h"

#include <string.h>

#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/pod.h"
#include "engine/kubernetes/status.h"
#include "engine/kubernetes/warning.h"

/* This and the next function return "" for no pod. */
static const char *recorded_pod(const struct hutch__container *container)
{
    return hutch__kube_string_at(container->document,
                                 "set/metadata/annotations/" HUTCH_KUBE_POD_ANNOTATION);
}

static const char *running_pod(const struct hutch__container *container)
{
    if (!hutch__kube_is_running(container))
        return "";
    return hutch__kube_string_at(container->document, "pod/metadata/uid");
}

/* The kubelet and Karpenter say "Evicted", the scheduler "Preempted", and the cluster autoscaler
 * "ScaleDown". The controller for taints has one reason for evicting a pod and for sparing it. */
static bool is_eviction(const json_t *event)
{
    const char *reason = hutch__kube_string_at(event, "reason");
    if (strcmp(reason, "TaintManagerEviction") == 0)
        return hutch__text_starts_with(hutch__kube_string_at(event, "message"), "Marking");
    return hutch__text_is_one_of(reason, "Evicted", "Preempted", "Preempting", "ScaleDown", NULL);
}

static void warn_of_eviction(const struct hutch__call *call, const json_t *event)
{
    const char *message = hutch__kube_string_at(event, "message");
    int length = (int)strnlen(message, HUTCH_KUBE_MESSAGE_MAX);
    while (length && strchr(". ", message[length - 1]))
        length--;
    const char *remedy = "";
    if (strstr(message, "ephemeral"))
        remedy = "; ask for more disk with `ephemeralStorage`";
    else if (strstr(message, "resource: memory"))
        remedy = "; reserve enough with `memory`";
    HUTCH_AUTO_BUF struct hutch__buf warning = { 0 };
    hutch__buf_printf(&warning, "the cluster evicted the sandbox's pod (%s: %.*s), which lost %s%s",
                      hutch__kube_string_at(event, "reason"), length, message,
                      hutch__kube_has_claim(call->spec)
                          ? "its processes and all files outside the working directory"
                          : "its processes and its files",
                      remedy);
    hutch__kube_warn(call, &warning);
}

/* Returns the time of the earliest event of the pod with this uid, or "" if none is left. */
static const char *first_event_time(const json_t *events, const char *uid)
{
    const char *first = "";
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *time = hutch__kube_string_at(event, "firstTimestamp");
        if (hutch__kube_string_equals(event, "involvedObject/uid", uid) && *time &&
            (!*first || strcmp(time, first) < 0))
            first = time;
    }
    return first;
}

/* All pods of a sandbox have the same name, and the controller for taints names no uid. Its event
 * is taken to be about the pod unless it is older than that pod. */
static const json_t *find_eviction(const json_t *events, const char *uid)
{
    const char *began = first_event_time(events, uid);
    for (size_t i = json_array_size(events); i > 0; i--) {
        const json_t *event = json_array_get(events, i - 1);
        const char *subject = hutch__kube_string_at(event, "involvedObject/uid");
        bool is_about_pod = strcmp(subject, uid) == 0;
        if (!*subject)
            is_about_pod = strcmp(hutch__kube_string_at(event, "lastTimestamp"), began) >= 0;
        if (is_about_pod && is_eviction(event))
            return event;
    }
    return NULL;
}

void hutch__kube_report_eviction(const struct hutch__call *call,
                                 const struct hutch__container *container)
{
    const char *uid = recorded_pod(container);
    if (!*uid || strcmp(uid, running_pod(container)) == 0)
        return;
    json_auto_t *events = NULL;
    hutch__kubectl_get(call, &events, NULL,
                       "events --field-selector=involvedObject.name=" HUTCH_KUBE_POD_NAME,
                       container->name);
    const json_t *eviction = find_eviction(events, uid);
    if (eviction)
        warn_of_eviction(call, eviction);
}

void hutch__kube_record_pod(const struct hutch__call *call,
                            const struct hutch__container *container)
{
    const char *uid = running_pod(container);
    if (strcmp(uid, recorded_pod(container)) == 0 || !hutch__kube_was_made_by_hutch(container))
        return;
    hutch__kubectl_patch(
        call, container,
        json_pack("{s{s{ss}}}", "metadata", "annotations", HUTCH_KUBE_POD_ANNOTATION, uid), NULL);
}
