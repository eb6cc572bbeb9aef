#include "engine/program/driver/docker_like.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "config/secrets.h"
#include "egress/fence.h"
#include "wire/attach.h"
#include "wire/gateway.h"
#include "wire/oom_score.h"

enum {
    NANOCPUS_PER_CPU = 1000000000,
    OOM_SCORE_MAX_BYTES = 16,
};

const struct hutch__known_error hutch__docker_like_errors[] = {
    { .pattern = HUTCH_PATTERN_CONTAINING(
          "(Cannot|failed to) connect to the [Dd]ocker|error during connect"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "start Docker, or check DOCKER_HOST" },
    { .pattern = HUTCH_PATTERN_CONTAINING("(Cannot|unable to) connect to Podman"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "run `podman machine start`" },
    { .pattern = HUTCH_PATTERN_CONTAINING("permission denied while trying to connect"),
      .code = HUTCH_EENGINE_UNAVAILABLE,
      .remedy = "get access to the engine's socket" },
    { .pattern = HUTCH_PATTERN_CONTAINING("[Nn]o such container"), .code = HUTCH_ENOT_FOUND },
    { .pattern = HUTCH_PATTERN_CONTAINING(
          "No such image|image not known|was found but (does not|its platform)"),
      .code = HUTCH_EIMAGE },
    { .pattern = HUTCH_PATTERN_CONTAINING("container name .* is already in use"),
      .code = HUTCH_EIN_USE },
    { .pattern = HUTCH_PATTERN_CONTAINING("conflict: unable to (remove|delete)|image is in use"),
      .code = HUTCH_EIN_USE,
      .remedy = "destroy the sandbox first" },
    { 0 },
};

int hutch__docker_like_read_container(json_t *element, struct hutch__inspect_result *out,
                                      hutch_error **err)
{
    (void)err;
    const json_t *config = json_object_get(element, "Config");
    const json_t *state = json_object_get(element, "State");
    const char *name = hutch__json_string(element, "Name");
    /* Docker puts a slash before the name, and Podman does not. */
    if (name && *name == '/')
        name++;
    *out = (struct hutch__inspect_result){
        .name = name,
        .id = hutch__json_string(element, "Id"),
        .created_at = hutch__json_string(element, "Created"),
        .image = hutch__json_string(config, "Image"),
        .image_id = hutch__json_string(element, "Image"),
        .working_dir = hutch__json_string(config, "WorkingDir"),
        .labels = json_object_get(config, "Labels"),
        .running = hutch__json_flag(state, "Running"),
        .paused = hutch__json_flag(state, "Paused"),
        .is_being_deleted = hutch__text_is_one_of(hutch__json_string_or(state, "Status", ""),
                                                  "removing", "dead", NULL),
        .has_never_run =
            hutch__text_starts_with(hutch__json_string_or(state, "StartedAt", ""), "0001-"),
    };
    return 0;
}

void hutch__docker_like_read_image(const json_t *element, const char *reference,
                                   hutch_image_fn visit, void *user_data)
{
    const char *id = hutch__json_string_or(element, "Id", "");
    /* Podman leaves out the name of the algorithm. */
    char prefixed_id[sizeof("sha256:") + 64];
    snprintf(prefixed_id, sizeof(prefixed_id), "sha256:%.64s", id);
    struct hutch__timestamp created =
        hutch__timestamp_in_utc(hutch__json_string(element, "Created"));
    hutch_image image = {
        .reference = reference,
        .digest = strchr(id, ':') ? id : prefixed_id,
        .pulled_at = created.text,
        .size_bytes = (uint64_t)json_integer_value(json_object_get(element, "Size")),
    };
    const json_t *names = json_object_get(element, "RepoTags");
    if (reference || !json_array_size(names)) {
        visit(user_data, &image);
        return;
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        image.reference = json_string_value(json_array_get(names, i));
        visit(user_data, &image);
    }
}

const json_t *hutch__docker_like_read_image_config(const json_t *element,
                                                   const struct hutch__spec *spec)
{
    (void)spec;
    return json_object_get(element, "Config");
}

bool hutch__docker_like_shares_network(const struct hutch__spec *spec)
{
    const char *network = spec->network.name;
    return network && (hutch__text_starts_with(network, "container:") ||
                       hutch__text_starts_with(network, "ns:"));
}

int hutch__docker_like_check_spec(const struct hutch__call *call, hutch_error **err)
{
    if (hutch__docker_like_shares_network(call->spec) && hutch__spec_needs_fence(call->spec))
        return hutch__engine_refuse(
            call, err, "network",
            "a fence there would also bind the network's other users; give "
            "`--allow-private all` and no secrets, or name another network");
    /* The option `platform` is passed on whole, so the engine checks that one itself. */
    const struct hutch__platform_spec *platform = &call->spec->platform;
    if (!platform->text && platform->os && strcmp(platform->os, "linux") != 0)
        return hutch__engine_refuse(call, err, "os", "a sandbox is a Linux container; remove it");
    return 0;
}

/* `docker` may be Podman under another name, so this knows the answers of both. */
int hutch__docker_like_is_rootless(const struct hutch__call *call, bool *out, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, "info", &words, err));
    hutch__words_add(&words, "--format={{json .}}");
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(hutch__engine_program_run(call, &words,
                                        (struct hutch__subprocess){ .output = &output }, err));
    json_auto_t *info = NULL;
    HUTCH_TRY(hutch__json_parse(hutch__buf_text(&output), output.length, 0, &info, NULL, err));
    *out = hutch__json_flag(json_object_get(json_object_get(info, "host"), "security"), "rootless");
    const json_t *options = json_object_get(info, "SecurityOptions");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *option = json_string_value(json_array_get(options, i));
        if (option && strcmp(option, "name=rootless") == 0)
            *out = true;
    }
    return 0;
}

/* SELinux lets a container use only the files that are labelled for containers. hutch has its own
 * files relabelled. It never relabels the user's, since that lasts, and can lock other programs out
 * of them. A container with a volume therefore runs without a label of its own. */
static bool host_has_selinux(void)
{
    return access("/sys/fs/selinux/enforce", F_OK) == 0;
}

static bool is_own_mount(const char *target)
{
    return hutch__text_is_one_of(target, HUTCH_GUEST_MOUNT, HUTCH_TRUST_MOUNT, NULL);
}

static bool must_run_without_label(const struct hutch__call *call)
{
    if (!host_has_selinux())
        return false;
    /* A review volume's clone is hutch's own, but the files that hutch moves into it would keep
     * their labels, and Docker would relabel the whole project at each start. */
    if (hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_BIND) ||
        hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_REVIEW))
        return true;
    /* Only --volume can relabel, and it cannot take such a path. */
    return strchr(call->home.text, ':');
}

/* The value of --mount is a line of CSV, so a field is quoted, and a quote in it is doubled. */
static void append_csv_field(struct hutch__buf *out, const char *key, const char *value)
{
    hutch__buf_printf(out, ",\"%s=", key);
    for (const char *c = value; *c; c++) {
        if (*c == '"')
            hutch__buf_append(out, "\"", 1);
        hutch__buf_append(out, c, 1);
    }
    hutch__buf_append(out, "\"", 1);
}

bool hutch__docker_like_add_bind_mount(struct hutch__words *words, const char *source,
                                       const char *target, bool read_only)
{
    if (is_own_mount(target) && host_has_selinux() && !strchr(source, ':')) {
        hutch__words_add(words, "--volume=%s:%s:ro,z", source, target);
        return true;
    }
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    append_csv_field(&fields, "source", source);
    append_csv_field(&fields, "target", target);
    hutch__words_add(words, "--mount=type=bind%s%s", hutch__buf_text(&fields),
                     read_only ? ",readonly" : "");
    if (fields.failed)
        words->bytes.failed = true;
    return true;
}

static void add_platform(struct hutch__words *words, const struct hutch__platform_spec *platform)
{
    if (platform->text)
        hutch__words_add(words, "--platform=%s", platform->text);
    else if (platform->arch)
        hutch__words_add(words, "--platform=linux/%s", platform->arch);
}

void hutch__docker_like_add_pull_flags(struct hutch__words *words, const struct hutch__spec *spec)
{
    add_platform(words, &spec->platform);
}

/* The number is printed from integers, because the decimal point of %f follows the host program's
 * locale. Docker counts in billionths of a CPU, and refuses a number with more digits. */
static void add_cpus(struct hutch__words *words, double cpus)
{
    uint64_t nanocpus = (uint64_t)(cpus * (double)NANOCPUS_PER_CPU + 0.5);
    uint64_t whole = nanocpus / NANOCPUS_PER_CPU;
    uint64_t fraction = nanocpus % NANOCPUS_PER_CPU;
    if (!fraction) {
        hutch__words_add(words, "--cpus=%" PRIu64, whole);
        return;
    }
    int digits = 9;
    while (fraction % 10 == 0) {
        fraction /= 10;
        digits--;
    }
    hutch__words_add(words, "--cpus=%" PRIu64 ".%0*" PRIu64, whole, digits, fraction);
}

static void add_limits(struct hutch__run_command *command)
{
    const struct hutch__limits *limits = &command->call->spec->limits;
    struct hutch__words *words = &command->words;
    if (limits->cpus > 0)
        add_cpus(words, limits->cpus);
    if (limits->pids)
        hutch__words_add(words, "--pids-limit=%" PRIu64, limits->pids);
    if (command->wants_default_pids_limit)
        hutch__words_add(words, "--pids-limit=%d", HUTCH_DEFAULT_PIDS_LIMIT);
    if (limits->memory_bytes) {
        hutch__words_add(words, "--memory=%" PRIu64, limits->memory_bytes);
        /* Without this flag, the container could use as much again in swap. */
        hutch__words_add(words, "--memory-swap=%" PRIu64, limits->memory_bytes);
    }
}

/* When the host runs out of memory, the kernel is to kill the sandbox's processes before the user's
 * own. If ours have a higher score already, as in a pod, the runtime may not be allowed to lower
 * it. */
static void add_oom_score(struct hutch__words *words)
{
    HUTCH_AUTO_BUF struct hutch__buf own = { 0 };
    hutch__file_read("/proc/self/oom_score_adj", OOM_SCORE_MAX_BYTES, &own, NULL);
    if (strtol(hutch__buf_text(&own), NULL, 10) <= HUTCH_OOM_SCORE_CONTAINER)
        hutch__words_add(words, "--oom-score-adj=%d", HUTCH_OOM_SCORE_CONTAINER);
}

static void add_tmpfs_mounts(struct hutch__run_command *command, const char *suffix)
{
    const struct hutch__spec *spec = command->call->spec;
    char size[sizeof("18446744073709551615")] = "25%";
    if (spec->limits.memory_bytes)
        snprintf(size, sizeof(size), "%" PRIu64, spec->limits.memory_bytes / 2);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (hutch__mount_is_from_tmpfs_option(mount))
            hutch__words_add(&command->words, "--tmpfs=%s:exec,mode=%o,size=%s%s", mount->target,
                             mount->mode, size, suffix);
    }
}

void hutch__docker_like_add_run_flags(struct hutch__run_command *command, const char *tmpfs_suffix)
{
    hutch__words_add(&command->words, "--pull=never");
    add_platform(&command->words, &command->call->spec->platform);
    if (command->main_directory)
        hutch__words_add(&command->words, "--workdir=%s", command->main_directory);
    if (must_run_without_label(command->call))
        hutch__words_add(&command->words, "--security-opt=label=disable");
    add_limits(command);
    add_oom_score(&command->words);
    add_tmpfs_mounts(command, tmpfs_suffix);
    /* An image's health check would not wait for the fence. */
    if (command->has_fence)
        hutch__words_add(&command->words, "--no-healthcheck");
    const struct hutch__spec *spec = command->call->spec;
    struct hutch__range_text address;
    for (size_t i = 0; i < spec->secrets.host_count; i++)
        if (hutch__secret_stand_in_address(spec, i, &address))
            hutch__words_add(&command->words, "--add-host=%s:%s", spec->secrets.hosts[i].host.name,
                             address.text);
}
