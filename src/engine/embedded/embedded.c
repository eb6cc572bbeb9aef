#include "engine/embedded/embedded.h"

#include <string.h>

#include "base/file.h"
#include "engine/embedded/build/build.h"
#include "engine/embedded/diagnose.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/run/launch.h"
#include "engine/embedded/store/checkpoints.h"
#include "engine/embedded/store/collection.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reset.h"
#include "engine/embedded/store/reviews.h"
#include "engine/embedded/store/scratch.h"

#define KUBERNETES_ONLY "that is a Kubernetes setting"

enum { EXIT_LOG_MAX_BYTES = 4096 };

static const struct hutch__option_support support[] = {
    { .key = "image" },
    { .key = "entrypoint" },
    { .key = "command" },
    { .key = "env" },
    { .key = "volumes" },
    { .key = "readonlyRootfs" },
    { .key = "capAdd" },
    { .key = "capDrop" },
    { .key = "sudo" },
    { .key = "nested" },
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
    { .key = "allowPrivate" },
    { .key = "secrets" },
    { .key = "secretHeaders" },
    { .key = "checkpointName" },
    { .key = "seedCheckpointName" },
    { .key = "reviewVolumes" },
    { .key = "transport",
      .only = "link",
      .refusal = "its guest is the init, and runs every command" },
    { .key = "rosetta",
      .refusal = "Rosetta exists only on a Mac, and here `platform` runs other CPUs' "
                 "images through QEMU" },
    { .key = "init", .refusal = "its guest is the init" },
    { .key = "containerBinary",
      .refusal = "it calls no engine CLI; `runtime` picks its OCI runtime" },
    { .key = "namespace", .refusal = KUBERNETES_ONLY },
    { .key = "context", .refusal = KUBERNETES_ONLY },
    { .key = "storage", .refusal = KUBERNETES_ONLY },
    { .key = "storageClass", .refusal = KUBERNETES_ONLY },
    { .key = "runtimeClass", .refusal = KUBERNETES_ONLY },
    { .key = "ephemeralStorage", .refusal = KUBERNETES_ONLY },
    { .key = "nodeSelector", .refusal = KUBERNETES_ONLY },
    { .key = "tolerations", .refusal = KUBERNETES_ONLY },
    { .key = "podAnnotations", .refusal = KUBERNETES_ONLY },
    { .key = "imagePullSecrets", .refusal = KUBERNETES_ONLY },
    { .key = NULL },
};

static const struct hutch__feature_check feature_checks[] = {
    { .name = "network",
      .key = "network",
      .value = "default",
      .success = "a sandbox gets one",
      .required = true },
    { .name = "memory limit", .key = "memory", .value = "64M", .success = "is enforced" },
    { .name = "CPU limit", .key = "cpus", .value = "1", .success = "is enforced" },
    { .name = "process limit", .key = "pidsLimit", .value = "64", .success = "is enforced" },
    { .name = NULL },
};

/* The check comes first, so that no image is fetched for a container that could not start. */
static int create_container(const struct hutch__call *call,
                            const struct hutch__create_request *request,
                            struct hutch__container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__launch_check_creation(call, err));
    return hutch__containers_create(call, request, out, err);
}

static int connect_to_guest(const struct hutch__call *call,
                            const struct hutch__container *container, unsigned flags,
                            struct hutch__transport *out, hutch_error **err)
{
    /* The flags matter only for a boot's first connection, which hutch__launch_start() makes. */
    (void)flags;
    return hutch__liveness_connect(call, container->name, &out->relay.out, err);
}

static void read_exit_log(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__buf *out)
{
    hutch__file_read(hutch__container_path(call, container->name, HUTCH_LOG_FILE).text,
                     EXIT_LOG_MAX_BYTES, out, NULL);
}

/* Overlayfs records a renamed directory only where it can use "trusted" attributes. */
static bool cannot_rename_directories(void)
{
    return strcmp(hutch__identity_current().xattr_prefix, "user") == 0;
}

const struct hutch__engine hutch__engine_embedded = {
    .name = "embedded",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, embedded engine)",
    .doctor_image = "host",
    .container_name_max = 128,
    .capabilities = HUTCH_ENGINE_GUEST_IS_INIT | HUTCH_ENGINE_CALLER_IS_ROOT |
                    HUTCH_ENGINE_PARSES_MOUNTS | HUTCH_ENGINE_ONLY_HUTCH_CREATES |
                    HUTCH_ENGINE_NO_NEW_PRIVILEGES | HUTCH_ENGINE_HAS_HOST_IMAGE,
    .support = support,
    .feature_checks = feature_checks,
    .cannot_rename_directories = cannot_rename_directories,
    .find = hutch__containers_find,
    .list = hutch__containers_list,
    .create = create_container,
    .start = hutch__launch_start,
    .connect = connect_to_guest,
    .read_exit_log = read_exit_log,
    .read_entrypoint_log = read_exit_log,
    .stop = hutch__launch_stop,
    .remove = hutch__collection_remove_container,
    .reset = hutch__embedded_reset,
    .make_permanent = hutch__containers_make_permanent,
    .remove_leftovers = hutch__scratch_sweep,
    .disk_usage = hutch__containers_measure,
    .prune = hutch__collection_prune,
    .checkpoints = &hutch__embedded_checkpoints,
    .review = &hutch__embedded_review,
    .pull = hutch__images_pull,
    .build_image = hutch__embedded_build,
    .prefetch = hutch__images_prefetch,
    .list_images = hutch__images_list,
    .remove_image = hutch__collection_remove_image,
    .diagnose = hutch__embedded_diagnose,
};
