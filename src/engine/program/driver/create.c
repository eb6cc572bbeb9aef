/* The driver's `create`, which is one `PROGRAM run --detach` with a flag for each option.
 *
 * That command is run again if it fails for a cause that hutch can remove: the image has to be
 * pulled for another platform, the guest cannot be mounted, or one of hutch's defaults cannot be
 * set. An option that the caller gave is never dropped in that way. */
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "egress/fence.h"
#include "engine/program/driver/clones.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/environment.h"
#include "engine/program/driver/fence.h"
#include "engine/program/driver/guest_guard.h"
#include "engine/program/driver/inspect.h"
#include "engine/program/driver/main_command.h"
#include "engine/program/driver/mounts.h"
#include "state/programs.h"
#include "wire/attach.h"
#include "wire/fence.h"

enum {
    /* The timeout of `run`, as a multiple of the call's. A first boot may download a kernel. */
    RUN_TIMEOUT_FACTOR = 4,
    LABEL_MAX_BYTES = 100000,
    CONTAINER_ID_MAX = 128,
    ATTEMPT_ID_DIGITS = 16,
};

/* The state of one call of hutch__driver_create(), which may try `run` several times. */
struct creation {
    struct hutch__run_command command;
    struct hutch__hex attempt_id; /* the value of HUTCH_ATTEMPT_LABEL */
    bool mounts_guest;
    struct hutch__path guest_directory;
    int lock_fd;   /* see struct hutch__recreation */
    json_t *image; /* the image's element of `image inspect` */
    struct hutch__run_environment environment;
    /* What the latest `run` printed. */
    struct hutch__buf output;
    struct hutch__buf errors;
};

/* Releases what belongs to one `run`, and keeps the choices that carry over to the next one. */
static void creation_reset(struct creation *creation)
{
    json_decref(HUTCH_TAKE(creation->command.labels));
    hutch__words_clear(&creation->command.words);
    hutch__run_environment_clear(&creation->environment);
    hutch__buf_clear(&creation->output);
    hutch__buf_clear(&creation->errors);
}

static void creation_clear(struct creation *creation)
{
    creation_reset(creation);
    json_decref(creation->image);
}

/* ---- Building the command line. A value is always joined to its flag by '=', so that it cannot be
 * read as a flag itself. ---- */

static void add_flag_for_each(struct hutch__words *words, const char *flag,
                              const struct hutch__text_list *values)
{
    for (size_t i = 0; i < values->count; i++)
        hutch__words_add(words, "%s=%s", flag, values->items[i]);
}

/* Adds the flags that all dialects spell in the same way. */
static void add_common_flags(struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    struct hutch__words *words = &command->words;
    const struct hutch__network_spec *network = &spec->network;
    if (network->name)
        hutch__words_add(words, "--network=%s", network->name);
    for (size_t i = 0; i < network->port_count; i++)
        hutch__words_add(words, "--publish=%s%s",
                         network->ports[i].has_address ? "" : "127.0.0.1:", network->ports[i].text);
    if (spec->init)
        hutch__words_add(words, "--init");
    add_flag_for_each(words, "--dns", &network->dns_servers);
    add_flag_for_each(words, "--dns-search", &network->dns_search);
    if (spec->read_only_root)
        hutch__words_add(words, "--read-only");
}

static int make_labels(struct creation *creation, hutch_error **err)
{
    struct hutch__run_command *command = &creation->command;
    command->labels = hutch__json_copy(command->request->labels);
    json_auto_t *manifest = hutch__driver_fence_manifest(command);
    hutch__driver_note_entrypoint(command, &manifest);
    hutch__driver_note_clone_user(command, &manifest);
    json_t *own_labels = json_pack("{ss so ss}", HUTCH_ATTEMPT_LABEL, creation->attempt_id.text,
                                   HUTCH_MANIFEST_LABEL, hutch__label_encode_manifest(manifest),
                                   HUTCH_GUEST_LABEL, command->is_guest_mounted ? "true" : "false");
    return json_object_update_new(command->labels, own_labels) < 0 ? hutch__fail_memory(err) : 0;
}

static int add_labels(struct hutch__run_command *command, hutch_error **err)
{
    const char *key;
    json_t *value;
    json_object_foreach(command->labels, key, value) {
        if (json_string_length(value) > LABEL_MAX_BYTES)
            return hutch__fail(
                err, HUTCH_ELIMIT,
                "the options take over %d bytes as a label; shorten `command` or `labels`",
                LABEL_MAX_BYTES);
        if (json_string_length(value))
            hutch__words_add(&command->words, "--label=%s=%s", key, json_string_value(value));
        else
            hutch__words_add(&command->words, "--label=%s", key);
    }
    return 0;
}

static bool lists_loopback_port(const struct hutch__network_spec *network)
{
    for (size_t i = 0; i < network->listed_host_count; i++)
        if (network->listed_hosts[i].port && hutch__host_is_loopback(&network->listed_hosts[i]))
            return true;
    return false;
}

/* A fence needs the mounted guest. With `allowHosts` alone the container has no network, so it is
 * safe without one, and only programs that ignore the proxy variables lose their way out. */
static int go_without_guest(struct creation *creation, hutch_error **err)
{
    struct hutch__run_command *command = &creation->command;
    const struct hutch__spec *spec = command->call->spec;
    creation->mounts_guest = false;
    if (command->has_fence && (!spec->network.allowed_hosts.count || spec->secrets.host_count))
        return hutch__fence_fail(spec,
                                 HUTCH_FENCE_FAILED
                                 ": the engine cannot mount hutch's guest from "
                                 "HUTCH_HOME, as happens when it runs on another machine",
                                 err);
    if (command->has_fence && lists_loopback_port(&spec->network) &&
        !hutch__pair_find(&spec->written.env, "no_proxy"))
        return hutch__engine_refuse(
            command->call, err, "allowHosts",
            "it cannot mount hutch's guest, so only the proxy variables lead to a "
            "port of the host's loopback; add -e no_proxy= -e NO_PROXY=");
    command->has_fence = false;
    return 0;
}

static int build_command(struct creation *creation, hutch_error **err)
{
    struct hutch__run_command *command = &creation->command;
    const struct hutch__call *call = command->call;
    const struct hutch__dialect *dialect = call->engine->dialect;
    struct hutch__words *words = &command->words;
    const char *verb = command->only_creates ? "create" : "run --detach";
    HUTCH_TRY(hutch__engine_program_begin(call, verb, words, err));
    hutch__words_add(words, "--name=%s", command->name);
    add_common_flags(command);
    hutch__driver_add_capabilities(command);
    HUTCH_TRY(hutch__driver_add_mounts(command, err));
    command->is_guest_mounted =
        creation->mounts_guest &&
        dialect->add_bind_mount(words, creation->guest_directory.text, HUTCH_GUEST_MOUNT, true);
    if (creation->mounts_guest && !command->is_guest_mounted)
        HUTCH_TRY(go_without_guest(creation, err));
    hutch__driver_add_user(command);
    HUTCH_TRY(make_labels(creation, err));
    hutch__driver_choose_main_directory(command);
    HUTCH_TRY(dialect->add_run_flags(command, err));
    HUTCH_TRY(add_labels(command, err));
    HUTCH_TRY(hutch__run_environment_prepare(&creation->environment, call, words, err));
    return hutch__driver_add_main_command(command, err);
}

/* ---- Reading what `run` printed on stderr ---- */

/* An engine's daemon on another machine cannot mount the guest from our disk. Its error then names
 * the guest's directory, which contains the guest's hash, or says that the guest is not there. */
static bool failed_to_mount_guest(const struct creation *creation)
{
    const char *errors = hutch__buf_text(&creation->errors);
    return creation->mounts_guest &&
           (strstr(errors, hutch__guests[0]->hash) || strstr(errors, HUTCH_MOUNTED_GUEST));
}

/* The same daemon cannot mount the clone of a review volume. Its error may also name the clone for
 * another cause, such as a mount point that cannot be made in it. */
static bool failed_to_mount_clone(const struct creation *creation)
{
    const char *errors = hutch__buf_text(&creation->errors);
    return strstr(errors, hutch__review_directory(creation->command.call, "").text) &&
           (strstr(errors, "source path does not exist") || strstr(errors, "statfs ") ||
            strcasestr(errors, "mounts denied"));
}

static bool failed_to_set_default_limit(const struct creation *creation)
{
    const char *errors = hutch__buf_text(&creation->errors);
    return creation->command.wants_default_pids_limit &&
           (strcasestr(errors, "pids") || strcasestr(errors, "cgroup"));
}

/* Rootless Podman refuses the range of groups if it has fewer subordinate ids. Apple's program has
 * the flag that sets it only from its version 1.2. */
static bool failed_to_allow_ping(const struct creation *creation)
{
    const char *errors = hutch__buf_text(&creation->errors);
    return creation->command.wants_ping_for_all &&
           (strstr(errors, "ping_group_range") || strstr(errors, "'--kernel-arg"));
}

static bool says_setting_was_dropped(const char *warning)
{
    return strstr(warning, "discarded") || strstr(warning, "not supported and ignored") ||
           strstr(warning, "does not match the expected platform");
}

static bool is_about_default_limit(const struct hutch__limits *limits, const char *warning)
{
    if (limits->pids)
        return false;
    if (strcasestr(warning, "pids"))
        return true;
    /* Rootless Podman on cgroup v1 has one warning for all limits. */
    return strcasestr(warning, "resource limits") && !limits->memory_bytes && limits->cpus == 0;
}

/* An engine that cannot apply a setting may only warn, and start the container without it. That is
 * acceptable for hutch's default limit on processes, but not for an option that the caller gave. */
static int check_warnings(const struct creation *creation, hutch_error **err)
{
    const struct hutch__call *call = creation->command.call;
    const char *warnings = hutch__buf_text(&creation->errors);
    HUTCH_AUTO_FREE char *copy = strdup(warnings);
    if (!copy)
        return hutch__fail_memory(err);
    char *rest = copy;
    for (char *line = hutch__next_line(&rest); line; line = hutch__next_line(&rest)) {
        if (!says_setting_was_dropped(line) || is_about_default_limit(&call->spec->limits, line))
            continue;
        int code = strstr(warnings, "platform") ? HUTCH_EIMAGE : HUTCH_EUNSUPPORTED;
        int length_without_newline = (int)creation->errors.length - 1;
        return hutch__fail(err, code,
                           "the %s engine did not honour an option, so remove that one: %.*s",
                           call->engine->name, length_without_newline, warnings);
    }
    return 0;
}

/* ---- Running the command ---- */

/* A `run` that creates its container and then fails leaves that container behind. This function
 * ignores the call's cancel token, since it also cleans up after a cancelled `run`. */
static void clean_up_failed_run(const struct creation *creation, int code)
{
    struct hutch__call call = *creation->command.call;
    call.cancel = NULL;
    HUTCH_AUTO_CONTAINER(container);
    if (hutch__driver_find(&call, creation->command.name, &container, NULL) < 0)
        return;
    const char *attempt_id = hutch__json_string_or(container.labels, HUTCH_ATTEMPT_LABEL, "");
    if (strcmp(attempt_id, creation->attempt_id.text) != 0)
        return;
    if (hutch__driver_stop(&call, &container, 0, NULL) < 0)
        return;
    /* If the caller has asked to keep containers after a destroy, keep this one too, unless it
     * could never be used. */
    bool is_unusable = code == HUTCH_EIMAGE || code == HUTCH_EUNSUPPORTED ||
                       failed_to_mount_guest(creation) || failed_to_set_default_limit(creation) ||
                       failed_to_allow_ping(creation);
    if (is_unusable || call.spec->delete_on_destroy)
        hutch__driver_remove(&call, &container, NULL);
}

static int run_once(struct creation *creation, hutch_error **err)
{
    const struct hutch__call *call = creation->command.call;
    const struct hutch__run_environment *environment = &creation->environment;
    creation_reset(creation);
    hutch__error_clear(err);
    HUTCH_TRY(build_command(creation, err));
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&environment->program_env);
    if (!env)
        return hutch__fail_memory(err);
    int fds[2];
    struct hutch__subprocess process = { .env = env,
                                         .fds = fds,
                                         .timeout_ms = call->timeout_ms * RUN_TIMEOUT_FACTOR,
                                         .output = &creation->output,
                                         .errors = &creation->errors };
    if (environment->env_file >= 0)
        fds[process.fd_count++] = environment->env_file;
    if (creation->lock_fd >= 0)
        fds[process.fd_count++] = creation->lock_fd;
    int r = hutch__engine_program_run(call, &creation->command.words, process, err);
    if (r == 0)
        r = check_warnings(creation, err);
    /* If the name was taken or the engine is unreachable, there is nothing of ours to clean up. */
    if (r < 0 && r != HUTCH_EIN_USE && r != HUTCH_EENGINE_UNAVAILABLE)
        clean_up_failed_run(creation, r);
    return r;
}

/* Pulls the image unless the engine has it, and reads its config. */
static int read_image(struct creation *creation, hutch_error **err)
{
    const struct hutch__call *call = creation->command.call;
    json_decref(HUTCH_TAKE(creation->image));
    HUTCH_TRY(hutch__driver_ensure_image(call, &creation->image, err));
    creation->command.image_config =
        call->engine->dialect->read_image_config(creation->image, call->spec);
    return 0;
}

/* The loop ends, because each cause of a retry can apply only once. */
static int run_with_retries(struct creation *creation, hutch_error **err)
{
    const struct hutch__call *call = creation->command.call;
    /* A fork and a reset need the very image that the engine has, so they never pull. */
    bool may_pull = !call->engine->dialect->run_always_pulls && !creation->command.only_creates &&
                    !creation->command.request->checkpoint;
    for (;;) {
        int r = run_once(creation, err);
        if (r == HUTCH_EIMAGE && may_pull) {
            may_pull = false;
            hutch__error_clear(err);
            HUTCH_TRY(hutch__driver_pull(call, call->spec->image.reference, NULL, err));
            HUTCH_TRY(read_image(creation, err));
        } else if (r == HUTCH_EENGINE_FAILED && failed_to_mount_clone(creation)) {
            return hutch__driver_refuse_unseen_clone(call, err);
        } else if (r == HUTCH_EENGINE_FAILED && failed_to_mount_guest(creation)) {
            HUTCH_TRY(go_without_guest(creation, err));
        } else if (r == HUTCH_EENGINE_FAILED && failed_to_set_default_limit(creation)) {
            creation->command.wants_default_pids_limit = false;
        } else if (r == HUTCH_EENGINE_FAILED && failed_to_allow_ping(creation)) {
            creation->command.wants_ping_for_all = false;
        } else if (r == HUTCH_EIMAGE && !call->spec->platform.arch) {
            return hutch__wrap(err, r,
                               "the image is for another CPU; name its platform with --platform to "
                               "run it under emulation, or choose another image");
        } else if (r == HUTCH_EIMAGE) {
            return hutch__wrap(err, r, "the image lacks the platform asked for; choose another");
        } else {
            return r;
        }
    }
}

static bool is_container_id(const char *text)
{
    return strspn(text, HUTCH_ALPHANUMERIC) > 0 &&
           hutch__text_consists_of(text, HUTCH_ALPHANUMERIC "_.-", 1, CONTAINER_ID_MAX);
}

/* Fills in *out without running `inspect`: `run` has printed the container's id, and the other
 * fields are already known. */
static int describe_new_container(struct creation *creation, struct hutch__container *out,
                                  hutch_error **err)
{
    const char *name = creation->command.request->name;
    char *printed = creation->output.data;
    const char *first_line = strsep(&printed, "\n");
    struct hutch__timestamp now = hutch__timestamp_now();
    struct hutch__inspect_result result = {
        .name = name,
        .id = first_line && is_container_id(first_line) ? first_line : name,
        .created_at = now.text,
        .image = creation->command.call->spec->image.reference,
        .labels = creation->command.labels,
        .running = true,
    };
    return hutch__container_from_inspect(&result, out, err);
}

int hutch__driver_create(const struct hutch__call *call,
                         const struct hutch__create_request *request, struct hutch__container *out,
                         hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_TRY(hutch__engine_program_check_image(call, call->spec->image.reference, err));
    HUTCH_TRY(hutch__run_environment_check(call, err));
    HUTCH_TRY(dialect->check_spec(call, err));
    if (json_object_get(request->manifest, "fence"))
        HUTCH_TRY(hutch__guest_guard_check(call, request->name, err));

    bool can_limit_pids = !hutch__engine_support(call->engine, "pidsLimit")->refusal;
    HUTCH_CLEANUP(creation_clear)
    struct creation creation = {
        .command = { .call = call,
                     .request = request,
                     .name = request->name,
                     .wants_ping_for_all = true,
                     .has_fence = json_object_get(request->manifest, "fence") != NULL,
                     .wants_default_pids_limit = can_limit_pids && !call->spec->limits.pids },
        .lock_fd = -1,
        .environment = { .env_file = -1 },
    };
    HUTCH_TRY(hutch__random_hex(&creation.attempt_id, ATTEMPT_ID_DIGITS, err));
    if (call->spec->user.text)
        HUTCH_TRY(hutch__engine_user(call, call->spec->user.text, &creation.command.user, err));
    /* The command is built here only to check the options, so that a refusal comes before a long
     * pull. run_once() builds it again. */
    HUTCH_TRY(build_command(&creation, err));
    HUTCH_TRY(read_image(&creation, err));
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &creation.guest_directory,
                                       err));
    creation.mounts_guest = true;
    HUTCH_TRY(hutch__driver_give_new_clones(&creation.command, err));
    HUTCH_TRY(run_with_retries(&creation, err));
    return describe_new_container(&creation, out, err);
}

int hutch__driver_create_again(const struct hutch__call *call,
                               const struct hutch__create_request *request,
                               const struct hutch__recreation *recreation, hutch_error **err)
{
    HUTCH_TRY(hutch__run_environment_check(call, err));
    HUTCH_TRY(call->engine->dialect->check_spec(call, err));
    HUTCH_CLEANUP(creation_clear)
    struct creation creation = {
        .command = { .call = call,
                     .request = request,
                     .name = recreation->name,
                     .only_creates = true,
                     .image_config = recreation->image_config,
                     .wants_ping_for_all = recreation->wants_ping_for_all,
                     .has_fence = json_object_get(request->manifest, "fence") != NULL,
                     .wants_default_pids_limit = recreation->wants_default_pids_limit },
        .mounts_guest = recreation->mounts_guest,
        .lock_fd = recreation->lock_fd,
        .environment = { .env_file = -1 },
    };
    HUTCH_TRY(hutch__random_hex(&creation.attempt_id, ATTEMPT_ID_DIGITS, err));
    if (call->spec->user.text)
        HUTCH_TRY(hutch__engine_user(call, call->spec->user.text, &creation.command.user, err));
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &creation.guest_directory,
                                       err));
    return run_with_retries(&creation, err);
}
