#include "engine/kubernetes/kubernetes.h"

#include <string.h>

#include "engine/kubernetes/eviction.h"
#include "engine/kubernetes/kubectl.h"
#include "engine/kubernetes/lifecycle.h"
#include "engine/kubernetes/names.h"
#include "engine/kubernetes/pod.h"
#include "engine/kubernetes/status.h"
#include "engine/kubernetes/waiting.h"
#include "transport/guest_delivery.h"

/* This is enough to replace the entrypoint, then `sleep`, and then the guest for another CPU. */
enum { RECONNECTS_AFTER_BOOT = 3 };

static const char *describe_files(const struct hutch__spec *spec)
{
    if (hutch__kube_has_claim(spec))
        return "only the working directory survives a restart, which can happen at any time";
    return "no file survives a restart, which can happen at any time";
}

/* `kubectl exec` cannot choose a user. A program that hutch wants to run as root therefore runs as
 * the container's user, and fails if it needs more rights than that user has. */
static int exec_in_pod(const struct hutch__call *call, const struct hutch__container *container,
                       const char *user, const char *const *argv, struct hutch__child *out,
                       hutch_error **err)
{
    (void)user;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, "exec --stdin --container=" HUTCH_KUBE_CONTAINER,
                                          &words, err));
    hutch__words_add(&words, HUTCH_KUBE_POD_NAME, container->name);
    hutch__words_add(&words, "--");
    return hutch__engine_program_start(&words, argv, out, err);
}

static void notice_eviction(const struct hutch__call *call,
                            const struct hutch__container *container)
{
    hutch__kube_report_eviction(call, container);
    hutch__kube_record_pod(call, container);
}

static int connect_once(const struct hutch__call *call, const struct hutch__container *container,
                        unsigned flags, struct hutch__transport *out, hutch_error **err)
{
    int r = hutch__guest_connect(call, container, flags, out, err);
    if (r != HUTCH_EENGINE_FAILED)
        return r;
    HUTCH_AUTO_CONTAINER(current);
    if (hutch__kube_await_stopped(call, container->name, &current)) {
        notice_eviction(call, &current);
        return hutch__fail(err, HUTCH_ELINK_LOST, "it has stopped");
    }
    /* `kubectl exec` starts in the main process's directory, which a command may have deleted. */
    if (err && strstr(hutch_error_message(*err), "chdir to"))
        return hutch__error_add_remedy(err, r, "`hutch stop` brings the image's directory back");
    return hutch__error_add_remedy(err, r,
                                   "check that you may create pods/exec, and that the node is up");
}

static int connect_to_guest(const struct hutch__call *call,
                            const struct hutch__container *container, unsigned flags,
                            struct hutch__transport *out, hutch_error **err)
{
    if (!(flags & HUTCH_CONNECT_BOOT)) {
        notice_eviction(call, container);
        return connect_once(call, container, flags, out, err);
    }
    /* A pod's status lags, so a main process that exits early may be noticed only here. */
    int r = connect_once(call, container, flags, out, err);
    for (int left = RECONNECTS_AFTER_BOOT; r == HUTCH_ELINK_LOST && left > 0; left--) {
        hutch__error_clear(err);
        HUTCH_TRY(hutch__kube_finish_start(call, container, err));
        r = connect_once(call, container, flags, out, err);
    }
    return r;
}

static int refuse_image_operation(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "on the kubernetes engine each node keeps its own images, and pulls one "
                       "when a sandbox needs it; just start the sandbox");
}

static int pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                hutch_error **err)
{
    (void)call;
    (void)reference;
    (void)visit;
    return refuse_image_operation(err);
}

static int list_images(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err)
{
    (void)call;
    (void)visit;
    return refuse_image_operation(err);
}

static int remove_image(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    (void)call;
    (void)reference;
    return refuse_image_operation(err);
}

static void diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    hutch__engine_program_check(call, "program", "version --client", visit);
    /* No object has the name "-", so this tests only that we may list these three kinds. */
    hutch__engine_program_check(
        call, "cluster", "get statefulsets.apps,pods,events --field-selector=metadata.name=-",
        visit);
}

#define NO_HOST_FILES "a pod cannot reach this machine's files (`hutch cp` copies them)"
#define NO_GATEWAY "its gateway would run on this machine, and not in the cluster"

static const struct hutch__option_support support[] = {
    { .key = "image" },
    { .key = "entrypoint" },
    { .key = "command" },
    { .key = "env" },
    { .key = "cpus" },
    { .key = "memory" },
    { .key = "arch" },
    { .key = "readonlyRootfs" },
    { .key = "init" },
    { .key = "capAdd" },
    { .key = "capDrop" },
    { .key = "sudo" },
    { .key = "tmpfs" },
    { .key = "dns" },
    { .key = "dnsSearch" },
    { .key = "labels" },
    { .key = "workingDir" },
    { .key = "containerBinary" },
    { .key = "user" },
    { .key = "allowPrivate" },
    { .key = "namespace" },
    { .key = "context" },
    { .key = "storage" },
    { .key = "storageClass" },
    { .key = "runtimeClass" },
    { .key = "ephemeralStorage" },
    { .key = "nodeSelector" },
    { .key = "tolerations" },
    { .key = "podAnnotations" },
    { .key = "imagePullSecrets" },
    { .key = "network", .only = "none", .refusal = "a pod is on the cluster's network" },
    { .key = "os", .only = "linux", .refusal = "a sandbox is a Linux container" },
    { .key = "transport",
      .only = "link",
      .refusal = "kubectl cannot tell a command's failure from its own" },
    { .key = "platform", .refusal = "the node decides (`arch` chooses its CPU)" },
    { .key = "reviewVolumes",
      .refusal =
          "a pod cannot mount this machine's directories; copy the project in with `hutch cp`" },
    { .key = "volumes", .refusal = NO_HOST_FILES },
    { .key = "mounts", .refusal = NO_HOST_FILES },
    { .key = "publishedPorts",
      .refusal = "a pod has no port on this machine (`hutch forward` makes one)" },
    { .key = "pidsLimit", .refusal = "the kubelet sets one limit for all pods" },
    { .key = "idleTimeout", .refusal = "Kubernetes restarts a container that stops itself" },
    { .key = "allowHosts", .refusal = NO_GATEWAY },
    { .key = "secrets", .refusal = NO_GATEWAY },
    { .key = "secretHeaders", .refusal = NO_GATEWAY },
    { .key = "nested",
      .refusal = "a nested sandbox needs a pod with no seccomp profile and an unprotected /proc, "
                 "whose root could take over the node, so only the embedded engine has it" },
    { .key = "noDns", .refusal = "a pod always has a resolv.conf" },
    { 0 },
};

const struct hutch__engine hutch__engine_kubernetes = {
    .name = "kubernetes",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, in a Kubernetes pod)",
    .doctor_image = "docker.io/library/alpine",
    .capabilities = HUTCH_ENGINE_DELETES_LATER | HUTCH_ENGINE_RESTARTS_BY_ITSELF |
                    HUTCH_ENGINE_HAS_OTHER_CLIENTS | HUTCH_ENGINE_CONNECTION_CAN_FAIL |
                    HUTCH_ENGINE_HAS_NAMESPACES | HUTCH_ENGINE_REMOVES_LABELS |
                    HUTCH_ENGINE_FENCES_BY_POLICY | HUTCH_ENGINE_NO_NEW_PRIVILEGES,
    .support = support,
    .program = &hutch__kubectl_program,
    .name_container = hutch__kube_name_container,
    .describe_files = describe_files,
    .find = hutch__kube_find,
    .list = hutch__kube_list,
    .create = hutch__kube_create,
    .start = hutch__kube_start,
    .connect = connect_to_guest,
    .exec = exec_in_pod,
    .read_exit_log = hutch__kube_read_exit_log,
    .stop = hutch__kube_stop,
    .remove = hutch__kube_remove,
    .make_permanent = hutch__kube_make_permanent,
    .prune = hutch__kube_prune,
    .pull = pull,
    .list_images = list_images,
    .remove_image = remove_image,
    .diagnose = diagnose,
};
