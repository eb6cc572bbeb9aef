#include "engine/embedded/embedded.h"

#include "engine/embedded/containers.h"
#include "engine/embedded/images.h"
#include "engine/embedded/runtime.h"
#include "engine/embedded/scratch.h"

#define NO_NETWORK "its sandboxes have loopback only"
#define NO_LIMITS "it sets no resource limits"
#define HOST_PLATFORM "it runs images of the host's platform only"
#define KUBERNETES "that is a Kubernetes setting"

static const struct hutch__support support[] = {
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
    { "network", "none", NO_NETWORK },
    { "transport", "link", "its guest is the init, and runs every command" },
    { "mounts", .refusal = "it takes only `volumes` and `tmpfs`" },
    { "publishedPorts", .refusal = NO_NETWORK },
    { "dns", .refusal = NO_NETWORK },
    { "dnsSearch", .refusal = NO_NETWORK },
    { "noDns", .refusal = NO_NETWORK },
    { "allowHosts", .refusal = NO_NETWORK },
    { "cpus", .refusal = NO_LIMITS },
    { "memory", .refusal = NO_LIMITS },
    { "pidsLimit", .refusal = NO_LIMITS },
    { "platform", .refusal = HOST_PLATFORM },
    { "arch", .refusal = HOST_PLATFORM },
    { "os", .refusal = HOST_PLATFORM },
    { "rosetta", .refusal = "Rosetta exists only on a Mac" },
    { "init", .refusal = "its guest is the init" },
    { "containerBinary", .refusal = "it calls no engine CLI; `runtime` picks its OCI runtime" },
    { "namespace", .refusal = KUBERNETES },
    { "context", .refusal = KUBERNETES },
    { "storage", .refusal = KUBERNETES },
    { "storageClass", .refusal = KUBERNETES },
    { "runtimeClass", .refusal = KUBERNETES },
    { 0 },
};

const struct hutch__engine hutch__engine_embedded = {
    .name = "embedded",
    .provider = "hutch",
    .sandbox_name = "HutchSandbox",
    .description = "an isolated Linux container (hutch sandbox, embedded engine)",
    .default_network = "none",
    .probe_image = "host",
    .container_name_max = 128,
    .capabilities = HUTCH_ENGINE_GUEST_IS_INIT | HUTCH_ENGINE_CALLER_IS_ROOT,
    .support = support,
    .find = hutch__containers_find,
    .list = hutch__containers_list,
    .create = hutch__containers_create,
    .start = hutch__runtime_start,
    .connect = hutch__runtime_connect,
    .last_words = hutch__runtime_last_words,
    .stop = hutch__runtime_stop,
    .remove = hutch__containers_remove,
    .tidy = hutch__scratch_sweep,
    .pull = hutch__images_pull,
    .list_images = hutch__images_list,
    .remove_image = hutch__images_remove,
    .diagnose = hutch__embedded_diagnose,
};
