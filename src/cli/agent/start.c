#include "cli/agent/start.h"

#include <string.h>

#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/agent/question.h"
#include "cli/agent/repository.h"
#include "cli/output.h"

static int check_ownership(const struct session *session, hutch_sandbox *sandbox, hutch_error **err)
{
    json_auto_t *fields = NULL;
    HUTCH_TRY(read_info(sandbox, session->call->cancel, &fields, err));
    const json_t *labels = json_object_get(json_object_get(fields, "config"), "labels");
    const char *project = hutch__json_string(labels, PROJECT_LABEL);
    if (!project)
        return hutch__fail(err, HUTCH_EIN_USE,
                           "sandbox '%.200s' exists, and `hutch agent` did not make it; choose "
                           "another --id",
                           session->id);
    if (strncmp(project, session->project_hash.text, PROJECT_LABEL_DIGITS) != 0)
        return hutch__fail(err, HUTCH_EIN_USE,
                           "sandbox '%.200s' belongs to the project in another directory, which "
                           "`hutch info` shows; run the agent there, move the project back if you "
                           "have moved it, or choose another --id",
                           session->id);
    return 0;
}

int start_find_earlier(const struct session *session, char **engine, hutch_error **err)
{
    /* The engine is left out, so that the sandbox is found on whichever engine has it. */
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(config_copy_only(session->call->config, "containerBinary", &config, err));
    const char *given_engine = hutch__json_string(session->user_options, "engine");
    HUTCH_AUTO(hutch_sandbox) earlier = NULL;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch_sandbox_open(&earlier, session->id, config, NULL, &problem);
    /* With --engine, the default engine does not have to work. */
    if (r < 0 && given_engine) {
        hutch__error_clear(&problem);
        HUTCH_TRY(hutch_config_set(config, "engine", given_engine, err));
        r = hutch_sandbox_open(&earlier, session->id, config, NULL, &problem);
    }
    if (r < 0)
        return r == HUTCH_ENOT_FOUND ? 0 : hutch__error_copy(err, problem);
    HUTCH_TRY(check_ownership(session, earlier, err));
    if (given_engine && strcmp(given_engine, hutch_sandbox_engine(earlier)) != 0)
        return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                           "sandbox '%.200s' is on the %s engine; leave out --engine to resume it, "
                           "or choose another --id",
                           session->id, hutch_sandbox_engine(earlier));
    *engine = strdup(hutch_sandbox_engine(earlier));
    if (!*engine)
        return hutch__fail_memory(err);
    if (hutch_sandbox_status(earlier) != HUTCH_STATUS_RUNNING)
        return 0;
    return hutch_sandbox_stop(earlier, session->call->cancel, err);
}

/* The warnings of a start are held back, since follow_host_repository() may make one of them
 * untrue. */
static void print_or_hold_warning(void *user_data, const char *message)
{
    struct session *session = user_data;
    if (session->held_warnings && !hutch__text_starts_with(message, HUTCH_PHRASE_WAITING))
        hutch__json_append(&session->held_warnings, text_json(message));
    else
        notice("warning: %s", message);
}

static int start_or_replace(struct session *session, hutch_error **err)
{
    hutch_cancel *cancel = session->call->cancel;
    int r = hutch_sandbox_start(session->sandbox, NULL, cancel, err);
    if (r != HUTCH_ECONFIG_MISMATCH)
        return r;
    hutch__error_clear(err);
    /* A mistyped image is found out while the old sandbox is still there. */
    HUTCH_TRY(hutch_sandbox_prefetch(session->sandbox, cancel, err));
    HUTCH_TRY(hutch_sandbox_replace(session->sandbox, cancel, err));
    notice("the options or the agent's version have changed, so the sandbox is recreated; it keeps "
           "its copy of the project, and the agent's home");
    r = hutch_sandbox_start(session->sandbox, NULL, cancel, err);
    if (r < 0)
        notice("the agent's work is safe, and the next run whose options work brings it back");
    return r;
}

static bool is_about_git(const json_t *warning)
{
    /* The warning names the .git, and that of a repository below the top has a slash before it. */
    const char *text = json_string_value(warning);
    return strstr(text, HUTCH_PHRASE_GIT_DIVERGED) && !strstr(text, "/.git");
}

/* Returns whether it has printed any. */
static bool print_held_warnings(struct session *session)
{
    json_auto_t *warnings = HUTCH_TAKE(session->held_warnings);
    bool has_printed = false;
    size_t i;
    json_t *warning;
    json_array_foreach(warnings, i, warning) {
        bool is_running = hutch_sandbox_status(session->sandbox) == HUTCH_STATUS_RUNNING;
        if (!is_about_git(warning))
            notice("warning: %s", json_string_value(warning));
        else if (is_running && follow_host_repository(session))
            continue;
        else
            warn_of_diverged_repository(session);
        has_printed = true;
    }
    return has_printed;
}

int start_sandbox(struct session *session, hutch_error **err)
{
    hutch_sandbox_options options = { .size = sizeof(options),
                                      .user_data = session,
                                      .on_progress = progress_show,
                                      .on_warning = print_or_hold_warning };
    HUTCH_TRY(hutch_sandbox_new(&session->sandbox, session->config, &options, err));
    session->started_at = hutch__timestamp_now();
    session->held_warnings = json_array();
    int r = start_or_replace(session, err);
    progress_end();
    bool has_warned = print_held_warnings(session);
    HUTCH_TRY(r);
    /* The agent's screen is about to cover the warning. */
    struct answer ignored;
    if (has_warned && session_is_interactive(session) &&
        !ask("Press Enter to start the agent, or Ctrl-C to cancel. ", session->call->cancel,
             &ignored))
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    return 0;
}
