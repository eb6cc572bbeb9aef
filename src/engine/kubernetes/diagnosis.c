#include "engine/kubernetes/diagnosis.h"

#include <stdio.h>
#include <string.h>

#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/status.h"

/* A report is an event, a condition of a pod, or the state of a waiting container. Each of those
 * has a reason and a message. */
struct known_report {
    struct hutch__pattern pattern; /* must match all of "REASON: MESSAGE" */
    enum hutch__kube_severity severity;
    int code;
    const char *remedy;
};

/* The first row that matches wins. */
static struct known_report known_reports[] = {
    { .pattern.source = "(Pulling|TriggeredScaleUp|Nominated): .*", .severity = HUTCH_KUBE_SLOW },
    { .pattern.source = ".*(QPS exceeded|timed out waiting for the condition|already exists).*",
      .severity = HUTCH_KUBE_HARMLESS },
    { .pattern.source = "(ErrImage[A-Za-z]*|ImagePullBackOff|InvalidImageName): .*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EIMAGE,
      .remedy = "check `image`, and the pull secrets of the namespace's default service account" },
    { .pattern.source = "CreateContainerConfigError: secret .* not found",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "start it with its options, which creates the Secret again" },
    { .pattern.source = "Unschedulable: .*persistentvolumeclaim .* not found.*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "its files were deleted; destroy it and create it again" },
    { .pattern.source = "CreateContainer(Config)?Error: .*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "check `image`, `user` and `workingDir`" },
    { .pattern.source = "FailedCreate: .*(exceeded|failed) quota.*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_ELIMIT,
      .remedy =
          "set `cpus` and `memory` within the namespace's quota, or destroy other sandboxes" },
    { .pattern.source = "FailedCreate: .*violates PodSecurity.*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "for the restricted level, give a `user` other than 0, and ALL as `capDrop`" },
    { .pattern.source = "FailedCreate: .*(forbidden|invalid|denied).*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "change the option that it names, or choose another `namespace`" },
    { .pattern.source = "(FailedBinding|ProvisioningFailed): .*(no storage class is "
                        "set|storageclass.* not found).*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "set `storageClass` to one of the cluster's, or `storage` to none" },
    { .pattern.source = "(Unschedulable|FailedScheduling): .*unbound immediate.*",
      .severity = HUTCH_KUBE_HARMLESS },
    { .pattern.source = "Unschedulable: .*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "ask for less `cpus` or `memory`, check `arch` and `runtimeClass`, or add nodes" },
    { .pattern.source = "FailedCreate: .*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "check the cluster's admission webhooks" },
    { .pattern.source = "FailedCreatePodSandBox: .*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "check `memory`, `runtimeClass`, and the node's network plugin" },
    { .pattern.source = "FailedMount: .*not found",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy =
          "start it once with the version of hutch that made it, which brings its guest back" },
};

static int classify(const char *text, const struct known_report **out, hutch_error **err)
{
    static const struct known_report unknown = { .severity = HUTCH_KUBE_HARMLESS };
    *out = &unknown;
    for (size_t i = 0; i < HUTCH_COUNT(known_reports); i++) {
        bool matches;
        HUTCH_TRY(hutch__pattern_match(&known_reports[i].pattern, text, &matches, err));
        if (matches) {
            *out = &known_reports[i];
            break;
        }
    }
    return 0;
}

/* Among problems of the same severity, the diagnosis keeps the one that was added last. */
static int add_report(struct hutch__kube_diagnosis *diagnosis, const json_t *report,
                      hutch_error **err)
{
    char text[HUTCH_KUBE_REPORT_SIZE];
    snprintf(text, sizeof(text), "%.100s: %.1500s", hutch__kube_string_at(report, "reason"),
             hutch__kube_string_at(report, "message"));
    const struct known_report *known;
    HUTCH_TRY(classify(text, &known, err));
    if (known->severity == HUTCH_KUBE_SLOW)
        diagnosis->is_slow = true;
    bool is_problem =
        known->severity > HUTCH_KUBE_SLOW || hutch__kube_string_equals(report, "type", "Warning");
    if (is_problem && known->severity >= diagnosis->severity) {
        snprintf(diagnosis->report, sizeof(diagnosis->report), "%s", text);
        diagnosis->severity = known->severity;
        diagnosis->code = known->code;
        diagnosis->remedy = known->remedy;
    }
    return 0;
}

static int add_reports(struct hutch__kube_diagnosis *diagnosis, const json_t *reports,
                       hutch_error **err)
{
    for (size_t i = 0; i < json_array_size(reports); i++)
        HUTCH_TRY(add_report(diagnosis, json_array_get(reports, i), err));
    return 0;
}

/* Adds the events of the object whose `field`, "uid" or "name", has that value. Events only explain
 * a delay, so a start does not fail because they cannot be read. */
static int add_events_of(struct hutch__kube_diagnosis *diagnosis, const struct hutch__call *call,
                         const char *field, const char *value, hutch_error **err)
{
    if (!hutch__kube_is_object_name(value))
        return 0;
    json_auto_t *events = NULL;
    hutch__kubectl_get(call, &events, NULL, "events --field-selector=involvedObject.%s=%s", field,
                       value);
    return add_reports(diagnosis, events, err);
}

static int add_events(struct hutch__kube_diagnosis *diagnosis, const struct hutch__call *call,
                      const struct hutch__container *container, hutch_error **err)
{
    const json_t *pod = json_object_get(container->document, "pod");
    if (!pod) {
        /* Without a pod, only the StatefulSet's events can explain the delay. But until Kubernetes
         * has acted on the latest change to the StatefulSet, they are from an earlier start. */
        bool is_observed =
            json_equal(hutch__kube_json_at(container->document, "set/metadata/generation"),
                       hutch__kube_json_at(container->document, "set/status/observedGeneration"));
        return is_observed ? add_events_of(diagnosis, call, "uid", container->id, err) : 0;
    }
    HUTCH_TRY(
        add_events_of(diagnosis, call, "uid", hutch__kube_string_at(pod, "metadata/uid"), err));
    /* A pod that has no node yet may be waiting for its PersistentVolumeClaim. */
    const char *claim = hutch__kube_claim_name(container);
    if (claim && !hutch__kube_json_at(pod, "spec/nodeName"))
        return add_events_of(diagnosis, call, "name", claim, err);
    return 0;
}

int hutch__kube_diagnose_pod(const struct hutch__call *call,
                             const struct hutch__container *container, bool should_read_events,
                             struct hutch__kube_diagnosis *out, hutch_error **err)
{
    *out = (struct hutch__kube_diagnosis){ .severity = HUTCH_KUBE_HARMLESS };
    /* The problems of a pod that is being deleted say nothing about the pod that replaces it. */
    if (hutch__kube_pod_is_being_deleted(container))
        return 0;
    if (should_read_events)
        HUTCH_TRY(add_events(out, call, container, err));
    HUTCH_TRY(
        add_reports(out, hutch__kube_json_at(container->document, "pod/status/conditions"), err));
    if (!*out->report && json_object_get(container->document, "otherPod")) {
        out->is_slow = false;
        snprintf(out->report, sizeof(out->report),
                 "an earlier pod " HUTCH_KUBE_POD_NAME " is in the way, and may need deleting",
                 container->name);
    }
    const json_t *status = hutch__kube_container_status(container);
    return add_report(out, hutch__kube_json_at(status, "state/waiting"), err);
}
