/* Docker, and Podman, which follows it in nearly everything. */
#include <string.h>

#include "base/clock.h"
#include "config/values.h"
#include "engine/program/program.h"
#include "transport/guest_delivery.h"

/* The root by a path that only the runtime resolves, after it has made the mounts. */
#define UNSEEN_ROOT "/proc/self/root"

static const struct hutch__symptom symptoms[] = {
    { "(Cannot|failed to) connect to the [Dd]ocker", HUTCH_EENGINE_UNAVAILABLE,
      "start Docker, or check DOCKER_HOST" },
    { "(Cannot|unable to) connect to Podman", HUTCH_EENGINE_UNAVAILABLE,
      "run `podman machine start`" },
    { "permission denied while trying to connect", HUTCH_EENGINE_UNAVAILABLE,
      "get access to the engine's socket" },
    { "[Nn]o such container", HUTCH_ENOT_FOUND },
    { "No such image|image not known|was found but (does not|its platform)", HUTCH_EIMAGE },
    { "container name .* is already in use", HUTCH_EIN_USE },
    { "conflict: unable to (remove|delete)|image is in use", HUTCH_EIN_USE,
      "destroy the sandbox first" },
    { 0 },
};

static int read_container(json_t *element, struct hutch__inspect_result *out, hutch_error **err)
{
    (void)err;
    const json_t *config = json_object_get(element, "Config");
    const char *name = hutch__json_string(element, "Name");
    *out = (struct hutch__inspect_result){ .name = name && *name == '/' ? name + 1 : name,
                                           .id = hutch__json_string(element, "Id"),
                                           .created_at = hutch__json_string(element, "Created"),
                                           .image = hutch__json_string(config, "Image"),
                                           .working_dir = hutch__json_string(config, "WorkingDir"),
                                           .labels = json_object_get(config, "Labels"),
                                           .running = hutch__json_flag(
                                               json_object_get(element, "State"), "Running") };
    return 0;
}

static void read_image(const json_t *element, const char *only_as, hutch_image_fn visit,
                       void *user_data)
{
    const char *id = hutch__json_string_or(element, "Id", "");
    struct hutch__path digest = hutch__path("%s%s", strchr(id, ':') ? "" : "sha256:", id);
    struct hutch__timestamp made = hutch__timestamp_in_utc(hutch__json_string(element, "Created"));
    const json_t *names = only_as ? NULL : json_object_get(element, "RepoTags");
    for (size_t i = 0; i == 0 || i < json_array_size(names); i++)
        visit(user_data,
              &(hutch_image){ only_as ? only_as : json_string_value(json_array_get(names, i)),
                              digest.text, made.text,
                              (uint64_t)json_integer_value(json_object_get(element, "Size")) });
}

static int check(const struct hutch__call *call, hutch_error **err)
{
    if (strcmp(hutch__json_string_or(call->options, "os", "linux"), "linux") != 0)
        return hutch__refuse(call, "os", "a sandbox is a Linux container; remove it", err);
    return 0;
}

/* --mount is a line of CSV. */
static void append_field(struct hutch__buf *out, const char *key, const char *value)
{
    hutch__buf_printf(out, ",\"%s=", key);
    for (; *value; value++)
        hutch__buf_printf(out, "%s%c", *value == '"' ? "\"" : "", *value);
    hutch__buf_append(out, "\"", 1);
}

static bool add_bind(struct hutch__words *words, const char *source, const char *target,
                     bool read_only)
{
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    append_field(&fields, "source", source);
    append_field(&fields, "target", target);
    hutch__words_add(words, "--mount=type=bind%s%s", hutch__buf_text(&fields),
                     read_only ? ",readonly" : "");
    words->bytes.failed |= fields.failed;
    return true;
}

static void add_platform(struct hutch__words *words, const json_t *options)
{
    hutch__words_add_option(words, options, "platform", "platform");
    if (json_object_get(options, "arch"))
        hutch__words_add(words, "--platform=linux/%s", hutch__json_string(options, "arch"));
}

static void add_shared_options(struct hutch__creation *creation, const char *tmpfs_extra)
{
    struct hutch__words *words = &creation->words;
    const json_t *options = creation->call->options;
    hutch__words_add(words, "--pull=never");
    add_platform(words, options);
    hutch__words_add_option(words, options, "cpus", "cpus");
    hutch__words_add_option(words, options, "pidsLimit", "pids-limit");
    if (creation->tries_default_limit)
        hutch__words_add(words, "--pids-limit=%d", HUTCH_DEFAULT_PIDS_LIMIT);
    /* By default as much again may go to swap. */
    unsigned long long bytes = hutch__size_bytes(json_object_get(options, "memory"));
    if (bytes) {
        hutch__words_add(words, "--memory=%llu", bytes);
        hutch__words_add(words, "--memory-swap=%llu", bytes);
    }
    const json_t *tmpfs = json_object_get(options, "tmpfs");
    for (size_t i = 0; i < json_array_size(tmpfs); i++)
        hutch__words_add(words, "--tmpfs=%s:exec,mode=1777,size=%s%s",
                         json_string_value(json_array_get(tmpfs, i)),
                         bytes ? hutch__path("%llu", bytes / 2).text : "25%", tmpfs_extra);
}

static int add_docker_options(struct hutch__creation *creation, hutch_error **err)
{
    (void)err;
    add_shared_options(creation, "");
    const char *workdir = hutch__json_string(creation->call->options, "workingDir");
    const json_t *tmpfs = json_object_get(creation->call->options, "tmpfs");
    /* A tmpfs takes the mode of a directory that Docker has made below it, which bars other users.
     */
    bool on_tmpfs = false;
    for (size_t i = 0; i < json_array_size(tmpfs); i++)
        on_tmpfs |= hutch__path_within(
            workdir, hutch__volume_target(json_string_value(json_array_get(tmpfs, i))).path.text);
    hutch__words_add(&creation->words, "--workdir=%s%s", on_tmpfs ? UNSEEN_ROOT : "", workdir);
    return 0;
}

static int add_podman_options(struct hutch__creation *creation, hutch_error **err)
{
    (void)err;
    const json_t *options = creation->call->options;
    add_shared_options(creation, ",notmpcopyup");
    /* Otherwise it passes on the host's proxy variables, and makes parts of a read-only root
     * writable. */
    hutch__words_split(&creation->words, "--http-proxy=false --read-only-tmpfs=false");
    if (hutch__json_flag(options, "noDns"))
        hutch__words_add(&creation->words, "--dns=none");
    /* It refuses a missing directory unless that lies on a mount, such as /proc, and the runtime
     * then makes it. For a main process that only idles the guest does, given its capabilities. */
    if (!hutch__main_process_idles(options) || json_array_size(json_object_get(options, "capDrop")))
        hutch__words_add(&creation->words, "--workdir=" UNSEEN_ROOT "%s",
                         hutch__json_string(options, "workingDir"));
    return 0;
}

#define SHARED_DIALECT                                                                             \
    .symptoms = symptoms, .inspect = "container inspect", .remove = "rm --force --volumes",        \
    .list_ids = "ps --all --format={{.Names}} --filter=label=mastra.sandbox=true", .pull = "pull", \
    .list_images = "images --quiet --no-trunc", .read_container = read_container,                  \
    .read_image = read_image, .check = check, .add_bind = add_bind,                                \
    .add_pull_platform = add_platform

static const struct hutch__dialect docker = {
    SHARED_DIALECT,
    .program = "docker",
    .install = "install Docker 20.10 or later",
    .wedged = "If Docker is stuck, restart it",
    .status = "version --format={{.Server.Version}}",
    .add_options = add_docker_options,
};

static const struct hutch__dialect podman = {
    SHARED_DIALECT,
    .program = "podman",
    .install = "install Podman 4.3 or later",
    .wedged = "If Podman is stuck, look for a podman process that holds its locks",
    .status = "info --format={{.Version.Version}}",
    .add_options = add_podman_options,
};

#define SHARED_SUPPORT                                                                             \
    HUTCH_CLI_SUPPORT, { .key = "pidsLimit" },                                                     \
    {                                                                                              \
        "rosetta", .refusal = "only Apple's engine has it"                                         \
    }

static const struct hutch__option_support docker_support[] = {
    SHARED_SUPPORT,
    { "noDns", .refusal = "Docker always writes a resolv.conf" },
    { 0 },
};

static const struct hutch__option_support podman_support[] = { SHARED_SUPPORT,
                                                               { .key = "noDns" },
                                                               { 0 } };

#define SHARED_ENGINE                                                                              \
    HUTCH_CLI_OPERATIONS, .provider = "hutch", .sandbox_name = "HutchSandbox",                     \
                          .probe_image = "docker.io/library/alpine", .container_name_min = 2,      \
                          .container_name_max = 128

const struct hutch__engine hutch__engine_docker = {
    SHARED_ENGINE,
    .name = "docker",
    .description = "an isolated Linux container (hutch sandbox, Docker engine)",
    .support = docker_support,
    .dialect = &docker,
};

const struct hutch__engine hutch__engine_podman = {
    SHARED_ENGINE,
    .name = "podman",
    .description = "an isolated Linux container (hutch sandbox, Podman engine)",
    .capabilities = HUTCH_ENGINE_CALLER_IS_ROOT,
    .support = podman_support,
    .dialect = &podman,
};
