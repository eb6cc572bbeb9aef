/* The Kubernetes engine: a sandbox is a StatefulSet of one pod, reached through kubectl. */
#include "engine/kubernetes/kubernetes.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/lifecycle.h"
#include "engine/kubernetes/objects.h"
#include "engine/kubernetes/status.h"
#include "engine/kubernetes/waiting.h"
#include "transport/guest_delivery.h"

enum {
    /* A label holds 63 characters, and one label of the pod is the StatefulSet's name and 11 more.
     */
    NAME_MAX_BYTES = 52,
    NAME_HASH_DIGITS = 12,
};

static bool is_valid_name(const char *name)
{
    return hutch__text_consists_of(name, HUTCH_LOWER_CASE HUTCH_DIGITS "-", 1, NAME_MAX_BYTES) &&
           name[0] != '-' && !hutch__text_ends_with(name, "-");
}

/* An invalid name becomes its letters and digits, followed by a hash that keeps it unique. */
static struct hutch__engine_container_name name_container(const char *wanted)
{
    struct hutch__engine_container_name name = { .text = "" };
    if (is_valid_name(wanted)) {
        snprintf(name.text, sizeof(name.text), "%s", wanted);
        return name;
    }
    size_t length = 0;
    for (const char *c = wanted; *c && length < NAME_MAX_BYTES - NAME_HASH_DIGITS - 1; c++) {
        if (strchr(HUTCH_LOWER_CASE HUTCH_DIGITS, *c))
            name.text[length++] = *c;
        else if (strchr(HUTCH_UPPER_CASE, *c))
            name.text[length++] = (char)(*c - 'A' + 'a');
        else if (length && name.text[length - 1] != '-')
            name.text[length++] = '-';
    }
    if (length && name.text[length - 1] != '-')
        name.text[length++] = '-';
    snprintf(name.text + length, sizeof(name.text) - length, "%.*s", NAME_HASH_DIGITS,
             hutch__sha256(wanted, strlen(wanted)).text);
    return name;
}

static const char *describe_files(const struct hutch__spec *spec)
{
    const json_t *options = spec->options;
    return hutch__kube_has_claim(options)
               ? "only the working directory survives a restart, which can happen at any time"
               : "no file survives a restart, which can happen at any time";
}

/* kubectl has no way to another user, so what needs root fails as the container's own. */
static int exec(const struct hutch__call *call, const struct hutch__container *container,
                const char *user, const char *const *argv, struct hutch__child *out,
                hutch_error **err)
{
    (void)user;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(
        hutch__cli_begin(call, "exec --stdin --container=" HUTCH_KUBE_CONTAINER, &words, err));
    hutch__words_add(&words, "%s-0", container->name);
    hutch__words_add(&words, "--");
    return hutch__cli_start_relay(&words, argv, out, err);
}

static int connect_to(const struct hutch__call *call, const struct hutch__container *container,
                      unsigned flags, struct hutch__transport *out, hutch_error **err)
{
    int r = hutch__attach(call, container, flags, out, err);
    if (r == HUTCH_EENGINE_FAILED && hutch__kube_await_stopped(call, container->name))
        return hutch__fail(err, HUTCH_ELINK_LOST, "it has stopped");
    return hutch__error_add_remedy(err, r,
                                   "check that you may create pods/exec, and that the node is up");
}

static int pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                hutch_error **err)
{
    (void)call, (void)reference, (void)visit;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "on the kubernetes engine each node keeps its own images, and pulls one "
                       "when a sandbox needs it; just start the sandbox");
}

static int list_images(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err)
{
    return pull(call, NULL, visit, err);
}

static int remove_image(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    return pull(call, reference, NULL, err);
}

static void diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    hutch__cli_check(call, "program", "version --client", visit);
    hutch__cli_check(call, "cluster",
                     "get statefulsets.apps,pods,events --field-selector=metadata.name=-", visit);
}

#define NO_HOST "a pod cannot reach this machine's files (`hutch cp` copies them)"

static const struct hutch__option_support support[] = {
    { .key = "image" },
    { .key = "command" },
    { .key = "env" },
    { .key = "cpus" },
    { .key = "memory" },
    { .key = "arch" },
    { .key = "readonlyRootfs" },
    { .key = "init" },
    { .key = "capAdd" },
    { .key = "capDrop" },
    { .key = "tmpfs" },
    { .key = "dns" },
    { .key = "dnsSearch" },
    { .key = "labels" },
    { .key = "workingDir" },
    { .key = "containerBinary" },
    { .key = "user" },
    { .key = "namespace" },
    { .key = "context" },
    { .key = "storage" },
    { .key = "storageClass" },
    { .key = "runtimeClass" },
    { "network", "none", "a pod is on the cluster's network" },
    { "os", "linux", "a sandbox is a Linux container" },
    { "transport", "link", "kubectl cannot tell a command's failure from its own" },
    { "platform", .refusal = "the node decides (`arch` chooses its CPU)" },
    { "volumes", .refusal = NO_HOST },
    { "mounts", .refusal = NO_HOST },
    { "publishedPorts",
      .refusal = "a pod has no port on this machine (`hutch forward` makes one)" },
    { "pidsLimit", .refusal = "the kubelet sets one limit for all pods" },
    { "idleTimeout", .refusal = "Kubernetes restarts a container that stops itself" },
    { "allowHosts", .refusal = "its proxy would run on this machine, and not in the cluster" },
    { "noDns", .refusal = "a pod always has a resolv.conf" },
    { 0 },
};

const struct hutch__engine hutch__engine_kubernetes = {
    .name = "kubernetes",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, in a Kubernetes pod)",
    .probe_image = "docker.io/library/alpine",
    .capabilities = HUTCH_ENGINE_DELETES_LATER | HUTCH_ENGINE_RESTARTS_BY_ITSELF |
                    HUTCH_ENGINE_HAS_OTHER_CLIENTS | HUTCH_ENGINE_CONNECTION_CAN_FAIL |
                    HUTCH_ENGINE_HAS_NAMESPACES | HUTCH_ENGINE_REMOVES_LABELS,
    .support = support,
    .dialect = &hutch__kubectl_dialect,
    .name_container = name_container,
    .describe_files = describe_files,
    .find = hutch__kube_find,
    .list = hutch__kube_list,
    .create = hutch__kube_create,
    .start = hutch__kube_start,
    .connect = connect_to,
    .exec = exec,
    .read_exit_log = hutch__kube_last_words,
    .stop = hutch__kube_stop,
    .remove = hutch__kube_remove,
    .make_permanent = hutch__kube_make_permanent,
    .prune = hutch__kube_prune,
    .pull = pull,
    .list_images = list_images,
    .remove_image = remove_image,
    .diagnose = diagnose,
};
