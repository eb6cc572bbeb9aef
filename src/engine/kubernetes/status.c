#include "engine/kubernetes/status.h"

#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/objects.h"
#include "engine/program/labels.h"

/* A creation that has taken longer was interrupted. */
enum { MAKING_US = 600 * 1000000 };

static bool is(const json_t *object, const char *path, const char *text)
{
    return strcmp(hutch__kube_text(object, path), text) == 0;
}

const json_t *hutch__kube_status(const struct hutch__container *container)
{
    size_t i;
    const json_t *status;
    json_array_foreach(hutch__kube_at(container->document, "pod/status/containerStatuses"), i,
                       status) {
        if (is(status, "name", HUTCH_KUBE_CONTAINER))
            return status;
    }
    return NULL;
}

const json_t *hutch__kube_ending(const struct hutch__container *container)
{
    const json_t *status = hutch__kube_status(container);
    const json_t *ending = hutch__kube_at(status, "state/terminated");
    ending = ending ? ending : hutch__kube_at(status, "lastState/terminated");
    return ending || !json_integer_value(json_object_get(status, "restartCount")) ? ending : status;
}

const char *hutch__kube_claim_name(const struct hutch__container *container)
{
    size_t i;
    const json_t *volume;
    json_array_foreach(hutch__kube_at(container->document, "set/spec/template/spec/volumes"), i,
                       volume) {
        const char *name = hutch__kube_text(volume, "persistentVolumeClaim/claimName");
        if (*name)
            return name;
    }
    return NULL;
}

int hutch__kube_container(json_t *set, json_t *pod, struct hutch__container *out, hutch_error **err)
{
    json_auto_t *labels = json_object();
    json_object_update(labels, hutch__kube_at(set, "metadata/annotations"));
    json_object_update(labels, hutch__kube_at(set, "metadata/labels"));
    /* A user's label must not pass for these. */
    json_object_update_existing(labels, hutch__kube_at(set, "metadata/annotations"));
    json_object_set(labels, HUTCH_KUBE_INSTANCE_LABEL,
                    hutch__kube_at(set, "metadata/labels/" HUTCH_KUBE_INSTANCE_LABEL));
    const json_t *first = hutch__kube_at(set, "spec/template/spec/containers/0");
    struct hutch__inspect_result sighting = { hutch__kube_text(set, "metadata/name"),
                                              hutch__kube_text(set, "metadata/uid"),
                                              hutch__kube_text(set, "metadata/creationTimestamp"),
                                              hutch__json_string(first, "image"),
                                              hutch__json_string(first, "workingDir"),
                                              labels };
    /* These become words of kubectl. */
    if (!hutch__text_matches(
            hutch__path("%s %s %s", sighting.name, sighting.id,
                        hutch__json_string_or(labels, HUTCH_KUBE_INSTANCE_LABEL, ""))
                .text,
            "[a-z0-9][a-z0-9.-]* [a-z0-9-]+ [A-Za-z0-9_.-]*"))
        return hutch__fail(
            err, HUTCH_EENGINE_FAILED,
            "kubectl gave a StatefulSet with no valid name; check `containerBinary`");
    HUTCH_TRY(hutch__container_from(&sighting, out, err));
    bool is_its_pod = is(pod, "metadata/ownerReferences/0/uid", sighting.id);
    if (json_object_set(out->document, "set", set) < 0 ||
        (pod && json_object_set(out->document, is_its_pod ? "pod" : "otherPod", pod) < 0))
        return hutch__fail_memory(err);
    if (out->mounted_guests)
        out->mounted_guests =
            json_array_size(hutch__kube_at(set, "spec/template/spec/volumes/0/configMap/items"));
    out->running = json_integer_value(hutch__kube_at(set, "spec/replicas")) &&
                   !hutch__kube_at(pod, "metadata/deletionTimestamp") &&
                   hutch__kube_at(hutch__kube_status(out), "state/running") &&
                   !hutch__kube_ending(out);
    bool is_being_made =
        hutch__kube_at(set, "metadata/annotations/" HUTCH_KUBE_UNFINISHED_ANNOTATION) &&
        strcmp(out->created_at,
               hutch__timestamp(hutch__clock_us(CLOCK_REALTIME) - MAKING_US).text) > 0;
    out->pending = !out->running && !hutch__kube_ending(out) &&
                   (is_being_made || json_integer_value(hutch__kube_at(set, "spec/replicas")));
    return 0;
}

static int each_container(const struct hutch__call *call, const char *selection,
                          hutch__container_fn visit, void *context, hutch_error **err)
{
    json_auto_t *objects = NULL;
    json_auto_t *pods = json_object();
    HUTCH_TRY(hutch__kubectl_get(call, selection, &objects, err));
    size_t i;
    json_t *object;
    json_array_foreach(objects, i, object) {
        if (is(object, "kind", "Pod") &&
            json_object_set(pods, hutch__kube_text(object, "metadata/name"), object) < 0)
            return hutch__fail_memory(err);
    }
    json_array_foreach(objects, i, object) {
        if (!is(object, "kind", "StatefulSet") ||
            hutch__kube_at(object, "metadata/deletionTimestamp"))
            continue;
        HUTCH_AUTO_CONTAINER(container);
        struct hutch__path pod = hutch__path("%s-0", hutch__kube_text(object, "metadata/name"));
        HUTCH_TRY(hutch__kube_container(object, json_object_get(pods, pod.text), &container, err));
        HUTCH_TRY(visit(context, &container, err));
    }
    return 0;
}

static int keep(void *context, const struct hutch__container *container, hutch_error **err)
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
    if (!hutch__text_matches(name, "[a-z0-9][a-z0-9.-]*"))
        return 0;
    return each_container(call, hutch__path("statefulset.apps/%s pod/%s-0", name, name).text, keep,
                          out, err);
}

int hutch__kube_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                     hutch_error **err)
{
    return each_container(call, "statefulsets.apps,pods --selector=mastra.sandbox=true", visit,
                          context, err);
}

/* The kubelet restarts a container that has died, and removes the dead one before the pod's status
 * names its successor. In between it answers with a complaint of its own in place of the log. */
static void read_log(const struct hutch__call *call, const char *name, struct hutch__buf *out)
{
    enum { ATTEMPTS = 20, PAUSE_MS = 250 };
    struct hutch__path line = hutch__path(
        "logs %s-0 --container=" HUTCH_KUBE_CONTAINER " --tail=20 --limit-bytes=1024", name);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        hutch__kubectl(call, line.text, out, NULL);
        if (!hutch__text_starts_with(hutch__buf_text(out), "unable to retrieve container logs"))
            return;
        hutch__buf_clear(out);
        if (hutch__cancel_sleep(call->cancel, PAUSE_MS, NULL) < 0)
            return;
    }
}

void hutch__kube_last_words(const struct hutch__call *call,
                            const struct hutch__container *container, struct hutch__buf *out)
{
    HUTCH_AUTO_CONTAINER(now);
    HUTCH_AUTO_BUF struct hutch__buf printed = { 0 };
    hutch__kube_find(call, container->name, &now, NULL);
    const json_t *ending = hutch__kube_ending(&now);
    if (!ending) {
        hutch__buf_printf(out, "its pod went away as it started; start it again");
        return;
    }
    read_log(call, now.name, &printed);
    hutch__buf_printf(out,
                      "its main process ended (%s), and must keep running; check `command` (by "
                      "default `sleep`, which PATH must find) and the image's entrypoint. %s%s%s",
                      hutch__kube_text(ending, "reason"), hutch__kube_text(ending, "message"),
                      printed.length ? "Its output: " : "", hutch__buf_text(&printed));
}
