#include "engine/embedded/embedded.h"

#include "engine/embedded/run/launch.h"
#include "engine/embedded/run/oci_spec.h"
#include "engine/embedded/run/runtime.h"
#include "engine/embedded/store/checkpoints.h"
#include "engine/embedded/store/collection.h"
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

/* A container that could not start is refused before its image is fetched. */
static int create_container(const struct hutch__call *call,
                            const struct hutch__create_request *request,
                            struct hutch__container *out, hutch_error **err)
{
    struct hutch__runtimes runtimes;
    HUTCH_TRY(hutch__runtimes_find(call, &runtimes, err));
    HUTCH_TRY(hutch__oci_spec_check(call, err));
    HUTCH_TRY(hutch__launch_check(call, call->options, err));
    return hutch__containers_create(call, request, out, err);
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
    .create = create_container,
    .start = hutch__launch_container,
    .connect = hutch__runtime_connect,
    .read_exit_log = hutch__runtime_read_exit_log,
    .stop = hutch__runtime_stop,
    .remove = hutch__collection_remove_container,
    .make_permanent = hutch__containers_make_permanent,
    .tidy = hutch__scratch_sweep,
    .measure = hutch__containers_measure,
    .prune = hutch__collection_prune,
    .checkpoints = &hutch__embedded_checkpoints,
    .review = &hutch__embedded_review,
    .pull = hutch__images_pull,
    .prefetch = hutch__images_prefetch,
    .list_images = hutch__images_list,
    .remove_image = hutch__collection_remove_image,
    .diagnose = hutch__embedded_diagnose,
};
