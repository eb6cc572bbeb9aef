#include "engine/kubernetes/waiting.h"

#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/status.h"

enum {
    POLL_INTERVAL_MIN_MS = 200,
    POLL_INTERVAL_MAX_MS = 2000,
    /* How far a pod's status can lag. The kubelet checks its containers once a second. */
    STATUS_LAG_MS = 2500,
    /* Reading events takes extra calls of kubectl, so it begins only after this time, by which most
     * starts have finished. */
    READ_EVENTS_AFTER_MS = 3000,
    /* The call's timeout is multiplied by each of these factors. */
    STALLED_TIMEOUT_FACTOR = 2,
    START_TIMEOUT_FACTOR = 4,
    SLOW_START_TIMEOUT_FACTOR = 20,
    DELETION_TIMEOUT_FACTOR = 2,
};

/* `began_ms` is when the whole wait began. */
static int sleep_before_poll(const struct hutch__call *call, uint64_t began_ms, hutch_error **err)
{
    uint64_t interval_ms = POLL_INTERVAL_MIN_MS + (hutch__now_ms() - began_ms) / 8;
    return hutch__cancel_sleep(call->cancel, (int)HUTCH_MIN(interval_ms, POLL_INTERVAL_MAX_MS),
                               err);
}

/* Sleeps, and then reads the container again. The cluster has just answered another request, so a
 * failure is probably temporary, and is retried until the call's timeout. */
static int poll_container(const struct hutch__call *call, const char *name, uint64_t began_ms,
                          struct hutch__container *out, hutch_error **err)
{
    uint64_t deadline_ms = hutch__now_ms() + call->timeout_ms;
    for (;;) {
        HUTCH_TRY(sleep_before_poll(call, began_ms, err));
        int r = hutch__kube_find(call, name, out, err);
        if (r == 0 || hutch__now_ms() >= deadline_ms)
            return r;
        hutch__error_clear(err);
    }
}

/* The state of a wait for a pod to run. The times are counted from the start of the wait. */
struct start_wait {
    uint64_t elapsed_ms;
    uint64_t running_since_ms;     /* 0 while the pod is not running */
    uint64_t maybe_fatal_since_ms; /* when a poll last found no HUTCH_KUBE_MAYBE_FATAL */
    uint64_t stalled_since_ms;     /* when a poll last found no HUTCH_KUBE_STALLED */
};

/* Fails if a pod that is not running yet should not be waited for any longer. */
static int check_pending_pod(const struct hutch__call *call, struct hutch__kube_pod_state *state,
                             struct start_wait *wait, hutch_error **err)
{
    const struct hutch__container *container = &state->container;
    struct hutch__kube_diagnosis diagnosis;
    bool should_read_events = wait->elapsed_ms >= READ_EVENTS_AFTER_MS;
    HUTCH_TRY(hutch__kube_diagnose_pod(call, container, should_read_events, &diagnosis, err));

    bool is_fatal = diagnosis.severity == HUTCH_KUBE_FATAL;
    if (diagnosis.severity != HUTCH_KUBE_MAYBE_FATAL) {
        wait->maybe_fatal_since_ms = wait->elapsed_ms;
    } else if (!diagnosis.is_slow) {
        /* The problem gets some time to go away: an autoscaler takes ten seconds just to announce
         * that it is adding a node. */
        is_fatal = wait->elapsed_ms - wait->maybe_fatal_since_ms > call->timeout_ms / 2;
    }
    /* The kubelet tries a pull again after 10 seconds, and again after 20 more. */
    if (diagnosis.severity != HUTCH_KUBE_STALLED)
        wait->stalled_since_ms = wait->elapsed_ms;
    else if (!diagnosis.is_pulling)
        is_fatal =
            wait->elapsed_ms - wait->stalled_since_ms > call->timeout_ms * STALLED_TIMEOUT_FACTOR;
    if (is_fatal) {
        state->has_failed = true;
        memcpy(state->report, diagnosis.report, sizeof(state->report));
        return hutch__fail(err, diagnosis.code, "%s; %s", diagnosis.report, diagnosis.remedy);
    }

    uint64_t factor = diagnosis.is_slow ? SLOW_START_TIMEOUT_FACTOR : START_TIMEOUT_FACTOR;
    if (wait->elapsed_ms >= call->timeout_ms * factor)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "its pod did not start in time (%s); on a slow cluster, raise "
                           "HUTCH_ENGINE_TIMEOUT",
                           *diagnosis.report ? diagnosis.report : "the cluster gives no reason");
    return 0;
}

static int fail_with_exit_log(const struct hutch__call *call,
                              const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    hutch__kube_read_exit_log(call, container, &log);
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s", hutch__buf_text(&log));
}

void hutch__kube_pod_state_clear(struct hutch__kube_pod_state *state)
{
    hutch__container_clear(&state->container);
}

int hutch__kube_await_running(const struct hutch__call *call, const char *name,
                              struct hutch__kube_pod_state *out, hutch_error **err)
{
    uint64_t began_ms = hutch__now_ms();
    struct start_wait wait = { 0 };
    for (;;) {
        struct hutch__container *container = &out->container;
        hutch__container_clear(container);
        HUTCH_TRY(poll_container(call, name, began_ms, container, err));
        if (!hutch__kube_is_scaled_up(container))
            return hutch__fail(err, HUTCH_EIN_USE,
                               "another client stopped it meanwhile; start it again");
        if (hutch__kube_termination(container) && !hutch__kube_pod_is_being_deleted(container)) {
            out->has_failed = true;
            return fail_with_exit_log(call, container, err);
        }
        wait.elapsed_ms = hutch__now_ms() - began_ms;
        if (!container->running) {
            wait.running_since_ms = 0;
            HUTCH_TRY(check_pending_pod(call, out, &wait, err));
            hutch__call_progress(call, "waiting for the pod", 0);
            continue;
        }
        if (!wait.running_since_ms)
            wait.running_since_ms = wait.elapsed_ms;
        /* A main process that comes from the option `command` may exit at once, and the pod's
         * status would not show that yet. So the pod must stay running for STATUS_LAG_MS. */
        if (call->spec->command_is_default ||
            wait.elapsed_ms - wait.running_since_ms >= STATUS_LAG_MS)
            return 0;
    }
}

bool hutch__kube_await_stopped(const struct hutch__call *call, const char *name,
                               struct hutch__container *out)
{
    uint64_t began_ms = hutch__now_ms();
    for (;;) {
        bool is_last_poll = hutch__now_ms() - began_ms >= STATUS_LAG_MS;
        hutch__container_clear(out);
        if (hutch__kube_find(call, name, out, NULL) < 0)
            return false;
        if (!out->running)
            return true;
        if (is_last_poll || sleep_before_poll(call, began_ms, NULL) < 0)
            return false;
    }
}

static int fail_still_deleting(const char *kind, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "its %s is still being deleted, as happens while a node is down; the "
                       "cluster goes on with that, so try again later",
                       kind);
}

int hutch__kube_await_pod_deleted(const struct hutch__call *call, const char *name,
                                  hutch_error **err)
{
    uint64_t began_ms = hutch__now_ms();
    while (hutch__now_ms() - began_ms < call->timeout_ms * DELETION_TIMEOUT_FACTOR) {
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(poll_container(call, name, began_ms, &container, err));
        /* If it is scaled up, another client has started it again, and its pod will stay. */
        if (!json_object_get(container.document, "pod") || hutch__kube_is_scaled_up(&container))
            return 0;
    }
    return fail_still_deleting("pod", err);
}

int hutch__kube_await_claim_deleted(const struct hutch__call *call, const char *claim_name,
                                    hutch_error **err)
{
    uint64_t began_ms = hutch__now_ms();
    while (hutch__now_ms() - began_ms < call->timeout_ms * DELETION_TIMEOUT_FACTOR) {
        json_auto_t *found = NULL;
        HUTCH_TRY(hutch__kubectl_get(call, &found, err, "pvc/%s", claim_name));
        if (!json_array_size(found))
            return 0;
        HUTCH_TRY(sleep_before_poll(call, began_ms, err));
    }
    return fail_still_deleting("claim", err);
}
