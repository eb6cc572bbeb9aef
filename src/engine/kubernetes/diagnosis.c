#include "engine/kubernetes/diagnosis.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/status.h"
#include "engine/pull_failure.h"

/* A report is an event, a condition of a pod, or the state of a waiting container. Each of those
 * has a reason and a message. */
struct known_report {
    struct hutch__pattern pattern; /* must match all of "REASON: MESSAGE" */
    enum hutch__kube_severity severity;
    int code;
    const char *remedy;
};

#define FAILED_PULL_EVENT "Failed to pull image"

/* A failed pull is reported in an event, and in the state of the container. In older versions of
 * Kubernetes, the state ImagePullBackOff does not repeat the cause, and is then no news. */
static struct hutch__pattern failed_pull = {
    .source = "(Failed: " FAILED_PULL_EVENT "|ErrImagePull:|RegistryUnavailable:|"
              "ImagePullBackOff: Back-off pulling image \"[^\"]*\":).*"
};

/* The kubelet repeats every pull that fails, so hutch waits if the cause may pass. */
static const struct known_report pull_failures[] = {
    [HUTCH_PULL_UNKNOWN] = { .severity = HUTCH_KUBE_STALLED,
                             .code = HUTCH_EIMAGE,
                             .remedy = "the node's retries have not got past that" },
    [HUTCH_PULL_RATE_LIMITED] = { .severity = HUTCH_KUBE_STALLED,
                                  .code = HUTCH_EIMAGE,
                                  .remedy = "the registry's rate limit was reached, so try again "
                                            "later, or give a login with `imagePullSecrets`" },
    [HUTCH_PULL_TRANSIENT] = { .severity = HUTCH_KUBE_STALLED,
                               .code = HUTCH_EIMAGE,
                               .remedy = "the registry or the connection to it keeps failing, so "
                                         "try again later" },
    [HUTCH_PULL_UNREACHABLE] = { .severity = HUTCH_KUBE_STALLED,
                                 .code = HUTCH_EIMAGE,
                                 .remedy = "the node cannot reach the registry, so check `image` "
                                           "and the node's network" },
    [HUTCH_PULL_DISK_FULL] = { .severity = HUTCH_KUBE_STALLED,
                               .code = HUTCH_EIMAGE,
                               .remedy = "the node's disk is full, so ask for a node with room "
                                         "with `ephemeralStorage`" },
    [HUTCH_PULL_NOT_FOUND] = { .severity = HUTCH_KUBE_FATAL,
                               .code = HUTCH_EIMAGE,
                               .remedy = "check `image`" },
    [HUTCH_PULL_DENIED] = { .severity = HUTCH_KUBE_FATAL,
                            .code = HUTCH_EIMAGE,
                            .remedy = "check `image`, and give a login with `imagePullSecrets` if "
                                      "it is private" },
    [HUTCH_PULL_TLS] = { .severity = HUTCH_KUBE_FATAL,
                         .code = HUTCH_EIMAGE,
                         .remedy = "the registry must serve HTTPS with a certificate that the "
                                   "nodes trust" },
};

/* The first row that matches wins. */
static struct known_report known_reports[] = {
    { .pattern.source = "(Pulling|TriggeredScaleUp|Nominated): .*", .severity = HUTCH_KUBE_SLOW },
    { .pattern.source = ".*(QPS exceeded|timed out waiting for the condition|already exists|"
                        "unknown for quota).*",
      .severity = HUTCH_KUBE_HARMLESS },
    { .pattern.source = ".*(no match for platform|no image found in).*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EIMAGE,
      .remedy = "the image is not built for the node's CPU, so check `image` and `arch`" },
    { .pattern.source = "ImageInspectError: .*(deadline exceeded|code = Unavailable).*",
      .severity = HUTCH_KUBE_STALLED,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "the node's runtime does not answer; try again later" },
    { .pattern.source = "ImageInspectError: .*short.name.*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EIMAGE,
      .remedy = "give `image` with its registry, as in docker.io/library/debian" },
    { .pattern.source = "(ImageInspectError|InvalidImageName|ErrImageNeverPull|"
                        "SignatureValidationFailed): .*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EIMAGE,
      .remedy = "check `image`" },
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
      .remedy = "set `cpus`, `memory` and `ephemeralStorage` within the namespace's quota, or "
                "destroy other sandboxes" },
    { .pattern.source = "FailedCreate: .*violates PodSecurity.*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "for the restricted level, give a `user` other than 0, and ALL as `capDrop`, and "
                "leave `sudo` out" },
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
    { .pattern.source = "ExternalProvisioning: .*",
      .severity = HUTCH_KUBE_STALLED,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "no provisioner has answered, so have that driver installed, choose another "
                "`storageClass`, or give --storage none" },
    /* The scheduler gives a cause for each node. A node that lacks only room comes nearest. */
    { .pattern.source = "Unschedulable: .*(Insufficient|Too many pods).*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "ask for less `cpus`, `memory` or `ephemeralStorage`, or add nodes" },
    { .pattern.source = "Unschedulable: .*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "a node must match `nodeSelector`, `arch` and `runtimeClass`, and `tolerations` "
                "must name its taints" },
    { .pattern.source = "FailedCreate: .*",
      .severity = HUTCH_KUBE_MAYBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "check the cluster's admission webhooks" },
    { .pattern.source = "FailedCreatePodSandBox: .*(sysctl|/proc/sys/net).*",
      .severity = HUTCH_KUBE_FATAL,
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "check `runtimeClass`, and the node's runtime" },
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
            return 0;
        }
    }
    bool is_failed_pull;
    HUTCH_TRY(hutch__pattern_match(&failed_pull, text, &is_failed_pull, err));
    enum hutch__pull_failure cause = hutch__pull_failure_of(text);
    if (is_failed_pull)
        *out = &pull_failures[cause < HUTCH_COUNT(pull_failures) ? cause : HUTCH_PULL_UNKNOWN];
    return 0;
}

/* Among problems of the same severity, the diagnosis keeps the one that was added last. */
static int add_report(struct hutch__kube_diagnosis *diagnosis, const json_t *report,
                      hutch_error **err)
{
    char text[HUTCH_KUBE_REPORT_SIZE];
    snprintf(text, sizeof(text), "%.100s: %.*s", hutch__kube_string_at(report, "reason"),
             HUTCH_KUBE_MESSAGE_MAX, hutch__kube_string_at(report, "message"));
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

/* Counts the events that have this reason, and whose message starts with `prefix`. The cluster
 * stores an event that repeats only once, with a count. */
static json_int_t count_events(const json_t *events, const char *reason, const char *prefix)
{
    json_int_t total = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (!hutch__kube_string_equals(event, "reason", reason) ||
            !hutch__text_starts_with(hutch__kube_string_at(event, "message"), prefix))
            continue;
        int count = (int)json_integer_value(json_object_get(event, "count"));
        total += count > 1 ? count : 1;
    }
    return total;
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
    if (count_events(events, "Pulling", "") > count_events(events, "Failed", FAILED_PULL_EVENT))
        diagnosis->is_pulling = true;
    /* Every claim for a provisioner gets ExternalProvisioning. That is news only as long as the
     * provisioner has said nothing. */
    bool has_provisioner =
        count_events(events, "Provisioning", "") || count_events(events, "ProvisioningFailed", "");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (!has_provisioner || !hutch__kube_string_equals(event, "reason", "ExternalProvisioning"))
            HUTCH_TRY(add_report(diagnosis, event, err));
    }
    return 0;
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
