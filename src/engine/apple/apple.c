#include "engine/apple/apple.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/apple/checkpoints.h"
#include "engine/apple/images.h"
#include "engine/program/build.h"
#include "engine/program/checkpoints/operations.h"
#include "engine/program/driver/driver.h"

#define INSTALL_REMEDY                                                                             \
    "install Apple's container 1.0 or later from https://github.com/apple/container"

enum {
    MIB = 1 << 20,
    MEMORY_MIN_MIB = 200,
    PORTS_MAX = 64,
};

/* ---- Reading the program's answers ---- */

static const struct hutch__known_error known_errors[] = {
    { .pattern = HUTCH_PATTERN_CONTAINING("Connection interrupted"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "its service died during the call; run `container system stop`, then `container "
                "system start`" },
    { .pattern = HUTCH_PATTERN_CONTAINING(
          "XPC connection error|apiserver is not running|Plugins are unavailable"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "its service is not running; run `container system start`" },
    { .pattern = HUTCH_PATTERN_CONTAINING("default kernel not configured"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "run `container system start --enable-kernel-install`" },
    { .pattern =
          HUTCH_PATTERN_CONTAINING("container not found: |container (with ID )?[^ ]+ not found"),
      .code = HUTCH_ENOT_FOUND },
    { .pattern = HUTCH_PATTERN_CONTAINING("[Ii]mage not found"), .code = HUTCH_EIMAGE },
    { .pattern = HUTCH_PATTERN_CONTAINING("container with id [^ ]+ already exists|"
                                          "container already exists|hostname.s. already exist"),
      .code = HUTCH_EIN_USE },
    /* A pull fails with the words of Apple's network libraries. These rows add the usual words for
     * the same cause, by which engine/pull_failure.h then chooses a retry or a remedy. */
    { .pattern = HUTCH_PATTERN_CONTAINING("remoteConnectionClosed|stream ended at an unexpected"),
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "the download met an unexpected EOF" },
    { .pattern = HUTCH_PATTERN_CONTAINING("failed to resolve either repository hostname"),
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "there is no such host" },
    { .pattern = HUTCH_PATTERN_CONTAINING("-98[0-9][0-9]: [^:]*certificate"),
      .code = HUTCH_EENGINE_FAILED,
      .remedy = "macOS failed to verify certificate and host name" },
    { 0 },
};

static int read_container(json_t *element, struct hutch__inspect_result *out, hutch_error **err)
{
    const json_t *config = json_object_get(element, "configuration");
    const json_t *status = json_object_get(element, "status");
    const json_t *image = json_object_get(config, "image");
    if (!json_is_object(status))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "`container inspect` answered as old versions do; " INSTALL_REMEDY);
    *out = (struct hutch__inspect_result){
        .name = hutch__json_string(config, "id"),
        .id = hutch__json_string(config, "id"),
        .created_at = hutch__json_string(config, "creationDate"),
        .image = hutch__json_string(image, "reference"),
        .image_id = hutch__json_string(json_object_get(image, "descriptor"), "digest"),
        .working_dir =
            hutch__json_string(json_object_get(config, "initProcess"), "workingDirectory"),
        .labels = json_object_get(config, "labels"),
        .running = strcmp(hutch__json_string_or(status, "state", ""), "running") == 0,
        .has_never_run = !json_object_get(status, "startedDate"),
    };
    return 0;
}

/* ---- Checking a spec. The program checks most of these values too, but only after the image has
 * been pulled, so checking them here saves that wait. ---- */

static int check_limits(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__limits *limits = &call->spec->limits;
    if (limits->cpus != (int)limits->cpus)
        return hutch__engine_refuse(call, err, "cpus",
                                    "a virtual machine has whole CPUs; round it");
    if (limits->memory_bytes && limits->memory_bytes / MIB < MEMORY_MIN_MIB)
        return hutch__engine_refuse(call, err, "memory", "the minimum is %dM; raise it",
                                    MEMORY_MIN_MIB);
    return 0;
}

static int check_labels(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__pair_list *labels = &call->spec->labels;
    for (size_t i = 0; i < labels->count; i++)
        if (strchr(labels->items[i].value, '='))
            return hutch__engine_refuse(call, err, "labels",
                                        "the value of '%s' has a '='; remove it",
                                        labels->items[i].name);
    return 0;
}

static int check_ports(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__network_spec *network = &call->spec->network;
    if (network->port_count > PORTS_MAX)
        return hutch__engine_refuse(call, err, "publishedPorts",
                                    "it takes at most %d entries; remove some", PORTS_MAX);
    for (size_t i = 0; i < network->port_count; i++)
        if (network->ports[i].host.first == 1 || network->ports[i].inside.first == 1)
            return hutch__engine_refuse(call, err, "publishedPorts",
                                        "it cannot publish port 1; choose another port");
    return 0;
}

/* `path` is where a published socket is to appear on the host. The program fails if a socket is
 * already there, even a stale one, and deletes any other kind of file. So hutch deletes a stale
 * socket, and refuses everything else. */
static int clear_socket_path(const struct hutch__call *call, const char *path, hutch_error **err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (hutch__file_is_stale_socket(path) && unlink(path) == 0)
        return 0;
    return hutch__engine_refuse(
        call, err, "publishedSockets",
        "'%s' already exists and is not a stale socket; remove it, or choose another path", path);
}

static int check_spec(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__network_spec *network = &call->spec->network;
    HUTCH_TRY(check_limits(call, err));
    if (network->kind == HUTCH_NETWORK_KIND_HOST)
        return hutch__engine_refuse(
            call, err, "network",
            "a virtual machine cannot share the host's network; use publishedPorts");
    if (call->spec->ssh && !getenv("SSH_AUTH_SOCK"))
        return hutch__engine_refuse(call, err, "ssh",
                                    "SSH_AUTH_SOCK is not set; start an agent first");
    if (call->spec->read_only_root && call->spec->secrets.host_count &&
        !network->allowed_hosts.count)
        return hutch__engine_refuse(call, err, "secrets",
                                    "their hosts need lines in /etc/hosts, which `readonlyRootfs` "
                                    "prevents; remove that, or add `allowHosts`");
    HUTCH_TRY(check_labels(call, err));
    HUTCH_TRY(check_ports(call, err));
    for (size_t i = 0; i < network->socket_count; i++)
        HUTCH_TRY(clear_socket_path(call, network->sockets[i].host_path, err));
    return 0;
}

/* ---- Building command lines ---- */

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The program has two flags for a bind mount, and neither can escape a character. --volume cannot
 * take a path with ':', and --mount cannot take one with ',' or '=', nor a file. */
static bool add_bind_mount(struct hutch__words *words, const char *source, const char *target,
                           bool read_only)
{
    if (!strchr(source, ':') && !strchr(target, ':')) {
        hutch__words_add(words, "--volume=%s:%s%s", source, target, read_only ? ":ro" : "");
        return true;
    }
    if (strpbrk(source, ",=") || strpbrk(target, ",=") || !is_directory(source))
        return false;
    hutch__words_add(words, "--mount=type=bind,source=%s,target=%s%s", source, target,
                     read_only ? ",readonly" : "");
    return true;
}

/* The program refuses a label whose value contains '=', which a sandbox's id may. */
static int encode_id_label(json_t *labels, hutch_error **err)
{
    const json_t *id = json_object_get(labels, HUTCH_ID_LABEL);
    if (!strchr(json_string_value(id), '='))
        return 0;
    json_auto_t *encoded = hutch__label_encode(id);
    if (json_object_set(labels, HUTCH_ENCODED_ID_LABEL, encoded) < 0 ||
        json_object_set(labels, HUTCH_ID_LABEL, encoded) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* The program makes the directory as the container's user, with the container's capabilities. */
static bool makes_working_dir(const struct hutch__spec *spec)
{
    return spec->dropped_capabilities.names.count == 0;
}

static int add_run_flags(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__spec *spec = command->call->spec;
    struct hutch__words *words = &command->words;
    if (!command->only_creates)
        hutch__words_add(words, "--progress=none");
    for (size_t i = 0; i < spec->network.socket_count; i++)
        hutch__words_add(words, "--publish-socket=%s:%s", spec->network.sockets[i].host_path,
                         spec->network.sockets[i].inside_path);
    for (size_t i = 0; i < spec->mounts.count; i++)
        if (hutch__mount_is_from_tmpfs_option(&spec->mounts.items[i]))
            hutch__words_add(words, "--tmpfs=%s", spec->mounts.items[i].target);
    hutch__apple_add_run_platform(command);
    if (spec->rosetta)
        hutch__words_add(words, "--rosetta");
    if (spec->virtualization)
        hutch__words_add(words, "--virtualization");
    if (spec->ssh)
        hutch__words_add(words, "--ssh");
    if (spec->network.no_dns)
        hutch__words_add(words, "--no-dns");
    if (spec->limits.cpus > 0)
        hutch__words_add(words, "--cpus=%d", (int)spec->limits.cpus);
    if (spec->limits.memory_bytes)
        hutch__words_add(words, "--memory=%" PRIu64 "M", spec->limits.memory_bytes / MIB);
    if (command->main_directory)
        hutch__words_add(words, "--workdir=%s", command->main_directory);
    /* As in Docker, every user may listen on a low port and use `ping`. The program has no flag for
     * such settings, but each container boots a kernel of its own. */
    if (command->wants_ping_for_all) {
        hutch__words_add(words, "--kernel-arg=sysctl.net.ipv4.ip_unprivileged_port_start=0");
        hutch__words_add(words, "--kernel-arg=sysctl.net.ipv4.ping_group_range=\"0 2147483647\"");
    }
    return encode_id_label(command->labels, err);
}

static const struct hutch__engine_program program = {
    .name = "container",
    .install_remedy = INSTALL_REMEDY,
    .timeout_remedy = "Its service may be stuck: run `container system stop`, then `container "
                      "system start`, and if that fails restart the Mac",
    .known_errors = known_errors,
    .images = &hutch__apple_images,
    .names_are_host_files = true,
};

static const struct hutch__build_dialect build_dialect = {
    .verb = "build --progress=plain",
    .cancel_signal = SIGTERM,
};

static const struct hutch__dialect dialect = {
    .inspect = "inspect",
    .list_containers = "list --all --quiet",
    .remove = "delete --force",
    .pull = "image pull --progress=plain",
    .list_images = "image list --quiet",
    .status = "system status",
    .run_always_pulls = true,
    .hides_owners = true,
    .build = &build_dialect,
    .checkpoints = &hutch__apple_checkpoints,
    .read_container = read_container,
    .read_image = hutch__apple_read_image,
    .read_image_config = hutch__apple_read_image_config,
    .check_spec = check_spec,
    .add_bind_mount = add_bind_mount,
    .makes_working_dir = makes_working_dir,
    .add_run_flags = add_run_flags,
    .add_pull_flags = hutch__apple_add_pull_flags,
};

static const struct hutch__option_support support[] = {
    HUTCH_DRIVER_SUPPORT,
    HUTCH_CHECKPOINT_SUPPORT,
    { .key = "publishedSockets" },
    { .key = "rosetta" },
    { .key = "virtualization" },
    { .key = "ssh" },
    { .key = "noDns" },
    { .key = "pidsLimit", .refusal = "Apple's `container` has no such limit" },
    { .key = "nested",
      .refusal = "a nested sandbox needs an unprotected /proc, through which root could take over "
                 "the virtual machine and remove the fence, so only the embedded engine has it" },
    { 0 },
};

const struct hutch__engine hutch__engine_apple = {
    .name = "apple",
    .provider = "apple-container",
    .sandbox_name = "AppleContainerSandbox",
    .description = "an Apple container sandbox (Linux, in a virtual machine of its own)",
    .doctor_image = "docker.io/library/alpine",
    .capabilities = HUTCH_ENGINE_RUNS_VIRTUAL_MACHINES,
    .support = support,
    .program = &program,
    .dialect = &dialect,
    .container_name_min = 2,
    .container_name_max = 63,
    HUTCH_DRIVER_OPERATIONS,
    HUTCH_PROGRAM_OPERATIONS,
    .build_image = hutch__program_build,
};
