#include "engine/program/driver/fence.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "config/capabilities.h"
#include "config/secrets.h"
#include "egress/fence.h"
#include "egress/files.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/helper.h"
#include "engine/program/driver/inspect.h"
#include "wire/fence.h"

enum { NAME_SERVERS_MAX_BYTES = 64 << 10 };

/* ---- Creating a container ---- */

/* What `guest fence` and `guest enter` need if the engine has no helpers. The engine
 * grants all but the first by default. */
static const char *const lent_capabilities[] = { "NET_ADMIN", "SETPCAP", "SETUID", "SETGID" };

static bool lends_capabilities(const struct hutch__run_command *command)
{
    return command->has_fence && !command->call->engine->dialect->has_helpers;
}

/* Returns those of `lent_capabilities` that the spec does not grant. */
static uint64_t capabilities_to_give_up(const struct hutch__run_command *command)
{
    const struct hutch__capability_set *added = &command->call->spec->added_capabilities;
    const struct hutch__capability_set *dropped = &command->call->spec->dropped_capabilities;
    uint64_t mask = 0;
    for (size_t i = 0; lends_capabilities(command) && i < HUTCH_COUNT(lent_capabilities); i++) {
        uint64_t bit = hutch__capability_bits(lent_capabilities[i]);
        bool is_default = i > 0 && !dropped->has_all;
        bool is_granted =
            (is_default || added->has_all || added->bits & bit) && !(dropped->bits & bit);
        if (!is_granted)
            mask |= bit;
    }
    return mask;
}

/* The engine's init keeps NET_ADMIN in its bounding set. If it ran as the sandbox's user, a command
 * could trace it, and have it regain that capability through a setuid program. No command can trace
 * an init that is root and has the capability.
 *
 * A container that Mastra's provider can use keeps the image's user, since the provider's commands
 * would otherwise run as root. Both options below change the config hash, which rules that out. */
static bool starts_as_root(const struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    return capabilities_to_give_up(command) && (spec->sudo || spec->user.text);
}

const char *hutch__driver_sandbox_user(const struct hutch__run_command *command)
{
    const char *user = command->user.text;
    if (!*user)
        user = hutch__json_string_or(command->image_config, "User", "");
    return *user ? user : "0";
}

void hutch__driver_add_user(struct hutch__run_command *command)
{
    if (starts_as_root(command))
        hutch__words_add(&command->words, "--user=0:0");
    else if (command->call->spec->user.text)
        hutch__words_add(&command->words, "--user=%s", command->user.text);
}

void hutch__driver_add_capabilities(struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    const struct hutch__text_list *added = &spec->added_capabilities.names;
    const struct hutch__text_list *dropped = &spec->dropped_capabilities.names;
    struct hutch__words *words = &command->words;
    for (size_t i = 0; i < added->count; i++)
        hutch__words_add(words, "--cap-add=%s", added->items[i]);
    uint64_t lent = 0;
    for (size_t i = 0; lends_capabilities(command) && i < HUTCH_COUNT(lent_capabilities); i++) {
        hutch__words_add(words, "--cap-add=%s", lent_capabilities[i]);
        lent |= hutch__capability_bits(lent_capabilities[i]);
    }
    for (size_t i = 0; i < dropped->count; i++)
        if (hutch__capability_bits(dropped->items[i]) & ~lent)
            hutch__words_add(words, "--cap-drop=%s", dropped->items[i]);
    /* Docker and Apple grant NET_RAW by default, and its packets would pass the fence by. */
    if (hutch__network_closes_private(&spec->network))
        hutch__words_add(words, "--cap-drop=NET_RAW");
}

json_t *hutch__driver_fence_manifest(const struct hutch__run_command *command)
{
    json_t *manifest = hutch__json_copy(command->request->manifest);
    if (!command->has_fence)
        json_object_del(manifest, "fence");
    if (!lends_capabilities(command))
        return manifest;
    hutch__json_merge(&manifest,
                      json_pack("{s{ss sI}}", "fence", "user", hutch__driver_sandbox_user(command),
                                "dropped", (json_int_t)capabilities_to_give_up(command)));
    return manifest;
}

void hutch__driver_fence_add_main_prefix(const struct hutch__run_command *command,
                                         struct hutch__words *words)
{
    const struct hutch__spec *spec = command->call->spec;
    hutch__words_split(words, HUTCH_MOUNTED_GUEST " enter");
    hutch__words_add(words, "x" HUTCH_ENTER_AWAIT_FENCE "%s",
                     hutch__spec_has_gateway(spec) ? HUTCH_ENTER_AWAIT_GATEWAY : "");
    hutch__words_add(words, "%s",
                     starts_as_root(command) ? hutch__driver_sandbox_user(command)
                                             : HUTCH_ENTER_SAME_USER);
    hutch__words_add(words, "%" PRIx64, capabilities_to_give_up(command));
}

/* ---- Running a program in it ---- */

const char *hutch__driver_fence_exec_user(const struct hutch__container *container,
                                          const char *user)
{
    return hutch__json_string(json_object_get(container->manifest, "fence"), "user") ? "0:0" : user;
}

void hutch__driver_fence_add_exec_prefix(const struct hutch__container *container, const char *user,
                                         struct hutch__words *words)
{
    if (!hutch__container_has_fence(container))
        return;
    const json_t *fence = json_object_get(container->manifest, "fence");
    const char *containers_user = hutch__json_string(fence, "user");
    hutch__words_split(words, HUTCH_MOUNTED_GUEST " enter");
    hutch__words_add(words, "x%s", container->is_being_fenced ? HUTCH_ENTER_AWAIT_FENCE : "");
    if (containers_user)
        hutch__words_add(words, "%s", user ? user : containers_user);
    else
        hutch__words_add(words, HUTCH_ENTER_SAME_USER);
    hutch__words_add(words, "%" PRIx64,
                     (uint64_t)json_integer_value(json_object_get(fence, "dropped")));
}

/* ---- Installing the fence ---- */

/* Only the container's resolv.conf says which name server the engine has chosen. If the sandbox can
 * have edited that file, it is not read again, and the servers of the first boot are used. */
static int add_name_servers(const struct hutch__call *call, const char *container_name,
                            struct hutch__words *words, hutch_error **err)
{
    if (call->spec->network.no_dns || call->spec->network.allowed_hosts.count)
        return 0;
    if (!call->spec->network.dns_servers.count)
        HUTCH_TRY(hutch__fence_add_host_name_servers(words, err));
    HUTCH_AUTO_BUF struct hutch__buf saved = { 0 };
    int r = hutch__file_read(hutch__egress_path(call, container_name, HUTCH_EGRESS_DNS).text,
                             NAME_SERVERS_MAX_BYTES, &saved, err);
    if (r == HUTCH_ENOT_FOUND)
        hutch__words_add(words, HUTCH_FENCE_RESOLV_CONF);
    char *rest = saved.data;
    for (char *line = hutch__next_line(&rest); line; line = hutch__next_line(&rest))
        if (hutch__text_starts_with(line, HUTCH_FENCE_DNS))
            hutch__words_add(words, "%s", line);
    return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
}

static int save_name_servers(const struct hutch__call *call, const char *container_name,
                             const struct hutch__buf *printed, hutch_error **err)
{
    struct hutch__path path = hutch__egress_path(call, container_name, HUTCH_EGRESS_DNS);
    if (!call->engine->dialect->keeps_edited_resolv_conf || access(path.text, F_OK) == 0)
        return 0;
    HUTCH_TRY(hutch__egress_make_directory(call, err));
    return hutch__file_replace(path.text, hutch__buf_text(printed), printed->length, 0600, err);
}

/* Begins a command line that runs `guest fence` in the container's network namespace. */
static int begin_installer(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__words *words, hutch_error **err)
{
    if (!call->engine->dialect->has_helpers) {
        HUTCH_TRY(hutch__engine_program_begin(call, "exec --workdir=/ --user=0:0 --", words, err));
        hutch__words_add(words, "%s", container->id);
        hutch__words_split(words, HUTCH_MOUNTED_GUEST " fence");
        return 0;
    }
    HUTCH_AUTO_HELPER(helper);
    HUTCH_TRY(hutch__helper_begin(&helper, call, container, err));
    hutch__words_add(&helper.words, "--cap-add=NET_ADMIN");
    hutch__words_add(&helper.words, "--network=container:%s", container->id);
    hutch__helper_end_flags(&helper, container);
    hutch__words_extend(words, &helper.words);
    hutch__words_add(words, "fence");
    return 0;
}

int hutch__driver_begin_fence(const struct hutch__call *call,
                              const struct hutch__container *container, struct hutch__child *out,
                              hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    bool has_helpers = call->engine->dialect->has_helpers;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(begin_installer(call, container, &words, err));
    /* An engine's own settings can put a container on the host's network without being asked. */
    struct stat own_namespace;
    if (stat("/proc/self/ns/net", &own_namespace) == 0)
        hutch__words_add(&words, HUTCH_FENCE_NOT_IN "%" PRIu64, (uint64_t)own_namespace.st_ino);
    /* The other engines have a flag for these lines. */
    struct hutch__range_text address;
    for (size_t i = 0; !has_helpers && i < spec->secrets.host_count; i++)
        if (hutch__secret_stand_in_address(spec, i, &address))
            hutch__words_add(&words, HUTCH_FENCE_HOSTS_LINE "%s %s", address.text,
                             spec->secrets.hosts[i].host.name);
    HUTCH_TRY(add_name_servers(call, container->name, &words, err));
    HUTCH_TRY(hutch__fence_describe(spec, true, &words, err));
    return hutch__engine_program_start(&words, (const char *[]){ NULL }, out, err);
}

/* The installer also fails when the main process exits at once, and takes the container with it.
 * The container's log tells that case from those in which the main process never got to begin. */
static int explain_installer_failure(const struct hutch__call *call,
                                     const struct hutch__container *container,
                                     const char *installer_message, int connect_result,
                                     hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    hutch__driver_read_exit_log(call, container, &log);
    const char *logged = hutch__buf_text(&log);
    HUTCH_AUTO_BUF struct hutch__buf cause = { 0 };
    if (strstr(logged, HUTCH_FENCE_MISSING))
        hutch__buf_printf(&cause, HUTCH_FENCE_FAILED ": %s", installer_message);
    else if (strstr(logged, HUTCH_MOUNTED_GUEST))
        hutch__buf_printf(&cause, HUTCH_FENCE_FAILED ": hutch's guest cannot run in it (%.*s)",
                          (int)strcspn(logged, "\r\n"), logged);
    return cause.length ? hutch__fence_fail(call->spec, cause.data, err) : connect_result;
}

int hutch__driver_finish_fence(const struct hutch__call *call,
                               const struct hutch__container *container,
                               struct hutch__child *installer, int connect_result,
                               hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__engine_program_finish(call, installer, "the engine's run of hutch's guest", &output,
                                     &error) == 0) {
        HUTCH_TRY(save_name_servers(call, container->name, &output, err));
        return connect_result;
    }
    if (connect_result == 0)
        return hutch__error_copy(err, error);
    const char *message = strstr(hutch_error_message(error), HUTCH_FENCE_FAILED);
    if (message)
        return hutch__fence_fail(call->spec, message, err);
    if (hutch_error_code(error) != HUTCH_EENGINE_FAILED)
        return connect_result;
    return explain_installer_failure(call, container, hutch_error_message(error), connect_result,
                                     err);
}
