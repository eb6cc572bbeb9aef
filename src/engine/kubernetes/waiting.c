#include "engine/kubernetes/waiting.h"

#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/status.h"

enum {
    PAUSE_MIN_MS = 200,
    PAUSE_MAX_MS = 2000,
    /* The kubelet looks at its containers once a second. */
    STATUS_LAG_MS = 2500,
    /* Most starts are over by then, and need not ask. */
    EVENTS_AFTER_MS = 3000,
    /* In ordinary deadlines. */
    START_PATIENCE = 4,
    SLOW_START_PATIENCE = 20,
};

static int pause_since(const struct hutch__call *call, uint64_t began, hutch_error **err)
{
    uint64_t ms = PAUSE_MIN_MS + (hutch__now_ms() - began) / 8;
    return hutch__cancel_sleep(call->cancel, (int)HUTCH_MIN(ms, PAUSE_MAX_MS), err);
}

/* The cluster has just answered, so a failure is likely to pass. */
static int look_again(const struct hutch__call *call, const char *name, uint64_t began,
                      struct hutch__container *out, hutch_error **err)
{
    for (uint64_t deadline = hutch__now_ms() + call->timeout_ms;; hutch__error_clear(err)) {
        HUTCH_TRY(pause_since(call, began, err));
        int r = hutch__kube_find(call, name, out, err);
        if (r == 0 || hutch__now_ms() >= deadline)
            return r;
    }
}

/* What events and states mean. The first row that matches "REASON: MESSAGE" wins. */
static const struct sign {
    const char *pattern;
    enum { HARMLESS, SLOW, DOUBTFUL, FATAL } gravity;
    int code;
    const char *remedy;
} signs[] = {
    { "(Pulling|TriggeredScaleUp|Nominated): .*", SLOW },
    { ".*(QPS exceeded|timed out waiting for the condition|already exists).*", HARMLESS },
    { "(ErrImage[A-Za-z]*|ImagePullBackOff|InvalidImageName): .*", FATAL, HUTCH_EIMAGE,
      "check `image`, and the pull secrets of the namespace's default service account" },
    { "CreateContainerConfigError: secret .* not found", FATAL, HUTCH_EENGINE_FAILED,
      "start it with its options, which makes that again" },
    { "Unschedulable: .*persistentvolumeclaim .* not found.*", DOUBTFUL, HUTCH_EENGINE_FAILED,
      "its files were deleted; destroy it and create it again" },
    { "CreateContainer(Config)?Error: .*", FATAL, HUTCH_EENGINE_FAILED,
      "check `image`, `user` and `workingDir`" },
    { "FailedCreate: .*(exceeded|failed) quota.*", FATAL, HUTCH_ELIMIT,
      "set `cpus` and `memory` within the namespace's quota, or destroy other sandboxes" },
    { "FailedCreate: .*violates PodSecurity.*", FATAL, HUTCH_EENGINE_FAILED,
      "for the restricted level, give a `user` other than 0, and ALL as `capDrop`" },
    { "FailedCreate: .*(forbidden|invalid|denied).*", FATAL, HUTCH_EENGINE_FAILED,
      "change the option that it names, or choose another `namespace`" },
    { "(FailedBinding|ProvisioningFailed): .*(no storage class is set|storageclass.* not found).*",
      FATAL, HUTCH_EENGINE_FAILED,
      "set `storageClass` to one of the cluster's, or `storage` to none" },
    { "(Unschedulable|FailedScheduling): .*unbound immediate.*", HARMLESS },
    { "Unschedulable: .*", DOUBTFUL, HUTCH_EENGINE_FAILED,
      "ask for less `cpus` or `memory`, check `arch` and `runtimeClass`, or add nodes" },
    { "FailedCreate: .*", DOUBTFUL, HUTCH_EENGINE_FAILED,
      "check the cluster's admission webhooks" },
    { "FailedCreatePodSandBox: .*", DOUBTFUL, HUTCH_EENGINE_FAILED,
      "check `memory`, `runtimeClass`, and the node's network plugin" },
    { "FailedMount: .*not found", DOUBTFUL, HUTCH_EENGINE_FAILED,
      "start it once with the version of hutch that made it, which brings its guest back" },
    { ".*", HARMLESS },
};

/* One look at a pod that is not running yet. */
struct outlook {
    const struct sign *worst;
    struct hutch__path reason; /* for the worst sign, or else the latest warning */
    bool is_slow;
};

static void note(struct outlook *outlook, const json_t *report)
{
    const char *reason = hutch__kube_text(report, "reason");
    struct hutch__path text =
        hutch__path("%.100s: %.1500s", reason, hutch__kube_text(report, "message"));
    const struct sign *sign = signs;
    while (sign < signs + HUTCH_COUNT(signs) - 1 && !hutch__text_matches(text.text, sign->pattern))
        sign++;
    outlook->is_slow |= sign->gravity == SLOW;
    bool is_news = sign->gravity > SLOW || strcmp(hutch__kube_text(report, "type"), "Warning") == 0;
    if (is_news && (!outlook->worst || sign->gravity >= outlook->worst->gravity)) {
        outlook->worst = sign;
        outlook->reason = text;
    }
}

/* Events only add reasons, so a failure to read them is none of the start's. */
static void note_events(const struct hutch__call *call, struct outlook *outlook, const char *field,
                        const char *value)
{
    json_auto_t *events = NULL;
    if (!hutch__text_matches(value, "[a-z0-9.-]+"))
        return;
    hutch__kubectl_get(
        call, hutch__path("events --field-selector=involvedObject.%s=%s", field, value).text,
        &events, NULL);
    for (size_t i = 0; i < json_array_size(events); i++)
        note(outlook, json_array_get(events, i));
}

static struct outlook look_ahead(const struct hutch__call *call,
                                 const struct hutch__container *container, bool with_events)
{
    struct outlook outlook = { 0 };
    const json_t *pod = json_object_get(container->document, "pod");
    if (hutch__kube_at(pod, "metadata/deletionTimestamp"))
        return outlook;
    const char *claim = hutch__kube_claim_name(container);
    /* Until its controller has tried, a set's events are those of an earlier start. */
    bool was_tried =
        json_equal(hutch__kube_at(container->document, "set/metadata/generation"),
                   hutch__kube_at(container->document, "set/status/observedGeneration"));
    if (with_events && (pod || was_tried))
        note_events(call, &outlook, "uid",
                    pod ? hutch__kube_text(pod, "metadata/uid") : container->id);
    if (with_events && pod && claim && !hutch__kube_at(pod, "spec/nodeName"))
        note_events(call, &outlook, "name", claim);
    const json_t *conditions = hutch__kube_at(pod, "status/conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++)
        note(&outlook, json_array_get(conditions, i));
    if (!outlook.worst && json_object_get(container->document, "otherPod"))
        outlook = (struct outlook){
            signs + HUTCH_COUNT(signs) - 1,
            hutch__path("an earlier pod %s-0 is in the way, and may need deleting", container->name)
        };
    note(&outlook, hutch__kube_at(hutch__kube_status(container), "state/waiting"));
    return outlook;
}

static int judge(const struct hutch__call *call, const struct outlook *outlook, uint64_t waited_ms,
                 uint64_t *doubt_began_ms, hutch_error **err)
{
    const struct sign *worst = outlook->worst;
    if (!worst || worst->gravity != DOUBTFUL)
        *doubt_began_ms = waited_ms;
    /* An autoscaler takes ten seconds to say that a node is coming. */
    bool is_past_doubt = !outlook->is_slow && waited_ms - *doubt_began_ms > call->timeout_ms / 2;
    if (worst && (worst->gravity == FATAL || (worst->gravity == DOUBTFUL && is_past_doubt)))
        return hutch__fail(err, worst->code, "%s; %s", outlook->reason.text, worst->remedy);
    if (waited_ms < call->timeout_ms * (outlook->is_slow ? SLOW_START_PATIENCE : START_PATIENCE))
        return 0;
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "its pod did not start in time (%s); on a slow cluster, raise "
                       "HUTCH_ENGINE_TIMEOUT",
                       worst ? outlook->reason.text : "the cluster gives no reason");
}

static int fail_ended(const struct hutch__call *call, const struct hutch__container *container,
                      hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf words = { 0 };
    hutch__kube_last_words(call, container, &words);
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s", hutch__buf_text(&words));
}

int hutch__kube_await_running(const struct hutch__call *call, const char *name, hutch_error **err)
{
    uint64_t began = hutch__now_ms();
    for (uint64_t running_since = 0, doubt_began_ms = 0;;) {
        HUTCH_AUTO_CONTAINER(now);
        HUTCH_TRY(look_again(call, name, began, &now, err));
        if (!json_integer_value(hutch__kube_at(now.document, "set/spec/replicas")))
            return hutch__fail(err, HUTCH_EIN_USE,
                               "another client stopped it meanwhile; start it again");
        bool is_leaving = hutch__kube_at(now.document, "pod/metadata/deletionTimestamp");
        if (hutch__kube_ending(&now) && !is_leaving)
            return fail_ended(call, &now, err);
        uint64_t waited_ms = hutch__now_ms() - began;
        running_since = !now.running ? 0 : running_since ? running_since : waited_ms;
        if (now.running && (hutch__main_process_idles(call->options) ||
                            waited_ms - running_since >= STATUS_LAG_MS))
            return 0;
        if (now.running)
            continue;
        struct outlook outlook = look_ahead(call, &now, waited_ms >= EVENTS_AFTER_MS);
        HUTCH_TRY(judge(call, &outlook, waited_ms, &doubt_began_ms, err));
        hutch__call_progress(call, "waiting for the pod", 0);
    }
}

bool hutch__kube_await_stopped(const struct hutch__call *call, const char *name)
{
    for (uint64_t began = hutch__now_ms();;) {
        HUTCH_AUTO_CONTAINER(now);
        bool is_late = hutch__now_ms() - began >= STATUS_LAG_MS;
        if (hutch__kube_find(call, name, &now, NULL) < 0)
            return false;
        if (!now.running || is_late || pause_since(call, began, NULL) < 0)
            return !now.running;
    }
}

static int fail_lingering(const char *what, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "its %s is still being deleted, as happens while a node is down; the "
                       "cluster goes on with that, so try again later",
                       what);
}

int hutch__kube_await_no_pod(const struct hutch__call *call, const char *name, hutch_error **err)
{
    for (uint64_t began = hutch__now_ms(); hutch__now_ms() - began < 2 * call->timeout_ms;) {
        HUTCH_AUTO_CONTAINER(now);
        HUTCH_TRY(look_again(call, name, began, &now, err));
        /* Another client may have started it again. */
        if (!json_object_get(now.document, "pod") ||
            json_integer_value(hutch__kube_at(now.document, "set/spec/replicas")))
            return 0;
    }
    return fail_lingering("pod", err);
}

int hutch__kube_await_no_claim(const struct hutch__call *call, const char *claim, hutch_error **err)
{
    for (uint64_t began = hutch__now_ms(); hutch__now_ms() - began < 2 * call->timeout_ms;) {
        json_auto_t *found = NULL;
        HUTCH_TRY(hutch__kubectl_get(call, hutch__path("pvc/%s", claim).text, &found, err));
        if (!json_array_size(found))
            return 0;
        HUTCH_TRY(pause_since(call, began, err));
    }
    return fail_lingering("claim", err);
}
