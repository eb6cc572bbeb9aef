/* Working out why a sandbox's pod is not running yet, from its status and the cluster's events. */
#pragma once

#include "engine/kubernetes/kubectl.h"

/* These are ordered from the least to the most severe. */
enum hutch__kube_severity {
    HUTCH_KUBE_HARMLESS,
    HUTCH_KUBE_SLOW,        /* a slow step is under way, such as a pull */
    HUTCH_KUBE_STALLED,     /* a step makes no progress, but the cluster goes on trying it */
    HUTCH_KUBE_MAYBE_FATAL, /* the pod will not start unless this goes away soon */
    HUTCH_KUBE_FATAL,
};

/* A report holds a reason of up to 100 bytes and a message. */
enum { HUTCH_KUBE_REPORT_SIZE = 100 + sizeof(": ") + HUTCH_KUBE_MESSAGE_MAX };

struct hutch__kube_diagnosis {
    bool is_slow;    /* a slow step is under way, so the start deserves more time */
    bool is_pulling; /* a pull has begun and has not failed, though earlier ones may have */
    /* The worst problem that the cluster reports, as "REASON: MESSAGE"; empty if there is none. */
    char report[HUTCH_KUBE_REPORT_SIZE];
    enum hutch__kube_severity severity;
    /* `code` and `remedy` are set if that problem is or may be fatal. */
    int code;
    const char *remedy;
};

/* With `should_read_events`, this also reads the cluster's events. That gives a better diagnosis,
 * at the cost of one or two calls of kubectl. */
int hutch__kube_diagnose_pod(const struct hutch__call *call,
                             const struct hutch__container *container, bool should_read_events,
                             struct hutch__kube_diagnosis *out, hutch_error **err);
