#include "ops/command.h"

#include <fcntl.h>
#include <string.h>

#include "base/sized.h"
#include "base/text.h"
#include "config/values.h"
#include "link/terminal.h"

/* The guest compares each name with those before it. */
enum { ENV_ENTRIES_MAX = 4096 };
enum { RETAINED_DEFAULT = 1 << 20 };

static int check_words(const hutch_exec_options *command, hutch_error **err)
{
    if (!command->command == !command->argv)
        return hutch__fail(err, HUTCH_EINVALID, "give either a shell line or an argv");
    if (command->command && strlen(command->command) > HUTCH_COMMAND_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the shell line is over 16 MiB; pass its data on stdin instead");
    if (command->argv && (!command->argv[0] || !*command->argv[0]))
        return hutch__fail(err, HUTCH_EINVALID, "the argv names no program; give its first word");
    for (size_t i = 0; command->argv && command->argv[i]; i++)
        if (strlen(command->argv[i]) >= HUTCH_WORD_MAX)
            return hutch__fail(err, HUTCH_ELIMIT,
                               "argument %zu is 128 KiB or more, which Linux refuses; pass it on "
                               "stdin, or in a shell line",
                               i);
    return 0;
}

static int check_env(const char *const *env, hutch_error **err)
{
    for (size_t i = 0; env && env[i]; i++) {
        size_t name_length = strcspn(env[i], "=");
        if (i >= ENV_ENTRIES_MAX)
            return hutch__fail(err, HUTCH_ELIMIT, "a command takes at most %d variables",
                               ENV_ENTRIES_MAX);
        if (!env[i][name_length])
            return hutch__fail(err, HUTCH_EINVALID, "entry %zu of env has no '='; write NAME=value",
                               i);
        HUTCH_TRY(hutch__env_check(env[i], name_length, strlen(env[i] + name_length + 1), err));
    }
    return 0;
}

int hutch__stdin_fd_check(const char *flag, bool wanted, int64_t fd, hutch_error **err)
{
    if (!wanted && fd)
        return hutch__fail(err, HUTCH_EINVALID, "stdin_fd needs the flag %s", flag);
    if (wanted && (fd < 0 || fd > INT_MAX || fcntl((int)fd, F_GETFD) < 0))
        return hutch__fail(err, HUTCH_EINVALID, "stdin_fd is not an open descriptor");
    return 0;
}

int hutch__user_check(const char *user, hutch_error **err)
{
    if (user && !hutch__is_user(user))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the user \"%.100s\" must be a name or id, with an optional :GROUP",
                           user);
    return 0;
}

static int check_input(const hutch_exec_options *command, hutch_error **err)
{
    bool from_fd = command->flags & HUTCH_EXEC_STDIN_FD;
    if (command->stdin_length && !command->stdin_data)
        return hutch__fail(err, HUTCH_EINVALID, "stdin_length is set, but stdin_data is NULL");
    if (from_fd && command->stdin_data)
        return hutch__fail(err, HUTCH_EINVALID, "give either stdin_data or stdin_fd");
    return hutch__stdin_fd_check("HUTCH_EXEC_STDIN_FD", from_fd, command->stdin_fd, err);
}

static int check(const hutch_exec_options *command, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(
        command->flags, HUTCH_EXEC_MERGE_STDERR | HUTCH_EXEC_STDIN_FD | HUTCH_EXEC_LOSSLESS, err));
    HUTCH_TRY(check_words(command, err));
    HUTCH_TRY(check_env(command->env, err));
    HUTCH_TRY(check_input(command, err));
    HUTCH_TRY(hutch__user_check(command->user, err));
    if (command->timeout_ms > HUTCH_DURATION_MAX_MS && command->timeout_ms != HUTCH_NO_TIMEOUT)
        return hutch__fail(err, HUTCH_EINVALID,
                           "timeout_ms is over a year; HUTCH_NO_TIMEOUT means no limit");
    if (command->max_retained_bytes > HUTCH_RETAIN_MAX &&
        command->max_retained_bytes != HUTCH_RETAIN_NOTHING)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "a result retains at most 256 MiB per stream; take more by on_output");
    return 0;
}

/* The sandbox's execEnv, then the command's own. `texts` owns the strings of the first. */
static const char **merge_env(const hutch_sandbox *sandbox, const char *const *own, json_t *texts)
{
    json_t *shared = json_object_get(sandbox->spec->options, "execEnv");
    size_t own_count = 0;
    while (own && own[own_count])
        own_count++;
    HUTCH_AUTO_FREE const char **env =
        calloc(json_object_size(shared) + own_count + 1, sizeof(*env));
    if (!env)
        return NULL;
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach(shared, name, value) {
        if (json_array_append_new(texts, json_sprintf("%s=%s", name, json_string_value(value))) < 0)
            return NULL;
        env[count] = json_string_value(json_array_get(texts, count));
        count++;
    }
    for (size_t i = 0; i < own_count; i++)
        env[count++] = own[i];
    return HUTCH_TAKE(env);
}

size_t hutch__command_retention(const hutch_exec_options *command)
{
    if (!command->max_retained_bytes)
        return RETAINED_DEFAULT;
    return command->max_retained_bytes == HUTCH_RETAIN_NOTHING ? 0 : command->max_retained_bytes;
}

static uint64_t timeout_of(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                           bool has_default)
{
    if (command->timeout_ms || !has_default)
        return command->timeout_ms == HUTCH_NO_TIMEOUT ? 0 : command->timeout_ms;
    return sandbox->spec->timeout_ms;
}

int hutch__command_encode(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                          struct hutch__request *request, hutch_error **err)
{
    HUTCH_TRY(check(command, err));
    json_auto_t *texts = json_array();
    HUTCH_AUTO_FREE const char **env = merge_env(sandbox, command->env, texts);
    if (!env)
        return hutch__fail_memory(err);

    bool is_foreground = request->kind == HUTCH_REQUEST_EXEC;
    struct hutch__exec_parameters parameters = {
        .timeout_ms = timeout_of(sandbox, command, is_foreground && !command->terminal)
    };
    request->limit_ms = is_foreground ? parameters.timeout_ms : 0;
    if (command->terminal) {
        parameters.flags |= HUTCH_EXEC_WIRE_TERMINAL;
        parameters.size = hutch__terminal_take_size(command->terminal);
    }
    parameters.flags |= command->command ? HUTCH_EXEC_WIRE_SHELL : 0;
    parameters.flags |= command->flags & HUTCH_EXEC_MERGE_STDERR ? HUTCH_EXEC_WIRE_MERGE : 0;
    parameters.flags |= request->input ? HUTCH_EXEC_WIRE_STDIN : 0;
    hutch__exec_parameters_write(&request->parameters, &parameters);

    const char *const line[] = { command->command, NULL };

    hutch__exec_body_write(&request->body, command->cwd,
                           command->user ? hutch__engine_user(sandbox->engine, command->user).text
                                         : NULL,
                           command->command ? line : command->argv, env);
    if (request->body.length > HUTCH_BODY_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the command and its environment are over 20 MiB; pass data on stdin");
    return 0;
}
