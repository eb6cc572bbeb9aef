#include "engine/embedded/embedded.h"

#include "base/failures.h"
#include "engine/embedded/run/launch.h"
#include "engine/embedded/run/runtime.h"
#include "engine/embedded/store/checkpoints.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/reviews.h"
#include "engine/embedded/store/scratch.h"

#define KUBERNETES "that is a Kubernetes setting"

static const struct hutch__option_support support[] = {
    { .key = "image" },
    { .key = "command" },
    { .key = "env" },
    { .key = "volumes" },
    { .key = "readonlyRootfs" },
    { .key = "capAdd" },
    { .key = "capDrop" },
    { .key = "tmpfs" },
    { .key = "labels" },
    { .key = "workingDir" },
    { .key = "user" },
    { .key = "runtime" },
    { .key = "mounts" },
    { .key = "network" },
    { .key = "publishedPorts" },
    { .key = "publishedSockets" },
    { .key = "dns" },
    { .key = "dnsSearch" },
    { .key = "noDns" },
    { .key = "cpus" },
    { .key = "memory" },
    { .key = "pidsLimit" },
    { .key = "platform" },
    { .key = "arch" },
    { .key = "os" },
    { .key = "virtualization" },
    { .key = "ssh" },
    { .key = "idleTimeout" },
    { .key = "allowHosts" },
    { .key = "checkpointName" },
    { .key = "seedCheckpointName" },
    { .key = "reviewVolumes" },
    { "transport", "link", "its guest is the init, and runs every command" },
    { "rosetta", .refusal = "Rosetta exists only on a Mac, and here `platform` runs other CPUs' "
                            "images through QEMU" },
    { "init", .refusal = "its guest is the init" },
    { "containerBinary", .refusal = "it calls no engine CLI; `runtime` picks its OCI runtime" },
    { "namespace", .refusal = KUBERNETES },
    { "context", .refusal = KUBERNETES },
    { "storage", .refusal = KUBERNETES },
    { "storageClass", .refusal = KUBERNETES },
    { "runtimeClass", .refusal = KUBERNETES },
    { 0 },
};

static const struct hutch__feature_check feature_checks[] = {
    { "network", "network", "default", "a sandbox gets one", true },
    { "memory limit", "memory", "64M", "is enforced" },
    { "CPU limit", "cpus", "1", "is enforced" },
    { "process limit", "pidsLimit", "64", "is enforced" },
    { 0 },
};

static int prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    hutch__scratch_prune(call, visit);
    HUTCH_AUTO_FAILURES(failures);
    HUTCH_TRY(hutch__failures_defer(&failures, hutch__containers_prune(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, hutch__checkpoints_collect(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, hutch__images_prune(call, visit, err), err));
    return hutch__failures_report(&failures, err);
}

const struct hutch__engine hutch__engine_embedded = {
    .name = "embedded",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, embedded engine)",
    .probe_image = "host",
    .container_name_max = 128,
    .capabilities = HUTCH_ENGINE_GUEST_IS_INIT | HUTCH_ENGINE_CALLER_IS_ROOT |
                    HUTCH_ENGINE_PARSES_MOUNTS | HUTCH_ENGINE_ONLY_HUTCH_CREATES,
    .support = support,
    .feature_checks = feature_checks,
    .find = hutch__containers_find,
    .list = hutch__containers_list,
    .create = hutch__containers_create,
    .start = hutch__launch_container,
    .connect = hutch__runtime_connect,
    .read_exit_log = hutch__runtime_read_exit_log,
    .stop = hutch__runtime_stop,
    .remove = hutch__containers_remove,
    .make_permanent = hutch__containers_make_permanent,
    .tidy = hutch__scratch_sweep,
    .measure = hutch__containers_measure,
    .prune = prune,
    .checkpoints = &hutch__embedded_checkpoints,
    .review = &hutch__embedded_review,
    .pull = hutch__images_pull,
    .prefetch = hutch__images_prefetch,
    .list_images = hutch__images_list,
    .remove_image = hutch__images_remove,
    .diagnose = hutch__embedded_diagnose,
};
