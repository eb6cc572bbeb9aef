#include "cli/agent/launch.h"

#include <string.h>

#include "base/process/words.h"
#include "base/text.h"
#include "cli/agent/program/setup_sandbox.h"
#include "cli/agent/repository.h"
#include "cli/agent/templates.h"
#include "cli/console.h"
#include "cli/relay.h"

#define GIT_IDENTITY_FILE ".hutch-git-identity"

/* These describe the user's terminal and time zone, and hold no secret. */
static const char *const terminal_variables[] = {
    "COLORTERM", "FORCE_COLOR", "NO_COLOR", "TERM_PROGRAM", "TZ",
};

/* At Ctrl-Z an agent gives up the screen, sends itself SIGTSTP and waits for SIGCONT. The sandbox's
 * terminal has no shell in which to type `fg`, so this script does that at once. A stopped job has
 * the status 147 or 148. The script has no loop, because bash leaves a loop when a job stops. */
static const char resume_script[] =
    "resume() { case $1 in 147 | 148) jobs %% >/dev/null 2>&1 || exit $1 ;; *) exit $1 ;; esac\n"
    "fg >/dev/null; resume $?; }\n"
    "set -m; \"$@\"; resume $?\n";

/* The file is written from inside, because the agent may have left symbolic links in its home. */
static int write_home_file(const struct session *session, const char *name, const char *text,
                           uint64_t flags, hutch_error **err)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("~/%s", name);
    if (!text || !path)
        return hutch__fail_memory(err);
    hutch_file_options options = { .size = sizeof(options),
                                   .flags = flags,
                                   .cancel = session->call->cancel };
    int r = hutch_file_write(session->sandbox, path, text, strlen(text), &options, err);
    if (r < 0 && r != HUTCH_EEXISTS)
        return hutch__wrap(err, r, "cannot write the agent's settings in its home, '%s'",
                           session->home);
    hutch__error_clear(err);
    return 0;
}

static int write_home_files(const struct session *session, json_t *files, json_t *values,
                            uint64_t flags, hutch_error **err)
{
    const char *name;
    json_t *content;
    json_object_foreach(files, name, content) {
        HUTCH_AUTO_FREE char *template = json_is_string(content)
                                             ? strdup(json_string_value(content))
                                             : hutch__json_dumps(content, JSON_INDENT(2));
        HUTCH_AUTO_FREE char *text = template ? template_fill(template, values, true) : NULL;
        HUTCH_TRY(write_home_file(session, name, text, flags, err));
    }
    return 0;
}

/* The agent's commits are the user's, as they would be outside. The identity has a file of its own,
 * since git's own files may have the agent's settings, or be the user's real ones on a volume. */
static int write_git_identity(const struct session *session, hutch_error **err)
{
    HUTCH_AUTO_FREE char *identity = read_git_identity();
    if (!identity)
        return 0;
    HUTCH_TRY(write_home_file(session, GIT_IDENTITY_FILE, identity, 0, err));
    return write_home_file(session, ".gitconfig", "[include]\n\tpath = " GIT_IDENTITY_FILE "\n",
                           HUTCH_FILE_NO_REPLACE, err);
}

static void add_filled(struct hutch__words *words, const char *text, json_t *values)
{
    HUTCH_AUTO_FREE char *filled = template_fill(text, values, false);
    if (filled)
        hutch__words_add(words, "%s", filled);
    else
        words->bytes.failed = true;
}

static void make_argv(const struct session *session, json_t *values, struct hutch__words *out)
{
    hutch__words_split(out, "sh -c");
    hutch__words_add(out, "%s", launch_script(session));
    hutch__words_split(out, "sh " PROGRAM_BIN);
    if (session_is_interactive(session)) {
        hutch__words_split(out, "sh -c");
        hutch__words_add(out, "%s", resume_script);
        hutch__words_split(out, "sh");
    }
    hutch__words_add(out, PROGRAM_BIN "/%s", session->agent.program);
    size_t i;
    json_t *argument;
    json_array_foreach(session->agent.arguments, i, argument)
        add_filled(out, json_string_value(argument), values);
    for (const char *const *word = session->call->command; word && *word; word++)
        hutch__words_add(out, "%s", *word);
}

/* A command's variables override the sandbox's, so those that the user has set are left out. */
static void add_variable(const struct session *session, const char *name, const char *value,
                         struct hutch__words *out)
{
    if (value && !json_object_get(json_object_get(session->user_options, "env"), name) &&
        !json_object_get(json_object_get(session->user_options, "execEnv"), name))
        hutch__words_add(out, "%s=%s", name, value);
}

/* These are the command's variables and not the sandbox's, so that a change needs no new sandbox.
 */
static void make_env(const struct session *session, json_t *values, struct hutch__words *out)
{
    const struct agent *agent = &session->agent;
    size_t i;
    const char *name;
    json_t *value;
    for (i = 0; i < HUTCH_COUNT(terminal_variables); i++)
        add_variable(session, terminal_variables[i], getenv(terminal_variables[i]), out);
    json_object_foreach(agent->env, name, value) {
        HUTCH_AUTO_FREE char *filled = template_fill(json_string_value(value), values, false);
        if (!filled)
            out->bytes.failed = true;
        add_variable(session, name, filled, out);
    }
    json_array_foreach(agent->passed_variables, i, value)
        add_variable(session, json_string_value(value), getenv(json_string_value(value)), out);
    if (session->api.url_is_from_variable)
        add_variable(session, agent->url_variable, session->api.url, out);
}

static int run_with_console(const struct session *session, hutch_exec_options options,
                            hutch_result **out, hutch_error **err)
{
    const struct invocation *call = session->call;
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    if (session_is_interactive(session)) {
        HUTCH_TRY(console_new_terminal(&terminal, err));
        HUTCH_TRY(console_attach(terminal, true, err));
        options.terminal = terminal;
    }
    /* An agent reads a pipe to its end before it begins, so it must not get a terminal as one. */
    if (terminal || !isatty(STDIN_FILENO))
        options.flags |= HUTCH_EXEC_STDIN_FD;
    struct relay relay = { .cancel = call->cancel };
    if (!call->json) {
        options.max_retained_bytes = HUTCH_RETAIN_NOTHING;
        options.on_output = relay_output;
        options.user_data = &relay;
    }
    int r = hutch_sandbox_exec(session->sandbox, &options, out, err);
    /* The screen is reset even after a normal exit, so that no mode of the agent's can hide or
     * garble what hutch says next. */
    console_detach(true);
    r = relay_outcome(&relay, r, err);
    return r < 0 || *out ? HUTCH_MIN(r, 0) : hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
}

static int prepare_and_run(struct session *session, hutch_result **out, hutch_error **err)
{
    json_auto_t *values = NULL;
    HUTCH_TRY(template_values(session, &values, err));
    HUTCH_TRY(
        write_home_files(session, session->agent.settings, values, HUTCH_FILE_NO_REPLACE, err));
    HUTCH_TRY(write_git_identity(session, err));
    HUTCH_TRY(write_home_files(session, session->agent.files, values, 0, err));
    HUTCH_AUTO_WORDS(words);
    HUTCH_AUTO_WORDS(variables);
    make_argv(session, values, &words);
    make_env(session, values, &variables);
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    if (!argv || !env)
        return hutch__fail_memory(err);
    uint64_t timeout_ms = session->call->timeout_ms;
    hutch_exec_options options = { .size = sizeof(options),
                                   .argv = argv,
                                   .env = env,
                                   .timeout_ms = timeout_ms ? timeout_ms : HUTCH_NO_TIMEOUT,
                                   .cancel = session->call->cancel };
    session->has_launched = true;
    return run_with_console(session, options, out, err);
}

int launch_agent(struct session *session, hutch_result **out, hutch_error **err)
{
    /* The whole run is one step of the history, which also spares a scan after each file. */
    bool is_in_step = hutch_review_begin_step(session->sandbox);
    int r = prepare_and_run(session, out, err);
    HUTCH_AUTO_BUF struct hutch__buf command = { 0 };
    hutch__buf_printf(&command, "%s", session->agent.program);
    for (const char *const *word = session->call->command; word && *word; word++) {
        hutch__buf_printf(&command, " ");
        hutch__text_append_shell_word(&command, *word, false);
    }
    if (is_in_step)
        hutch_review_end_step(session->sandbox, hutch__buf_text(&command));
    return r;
}
