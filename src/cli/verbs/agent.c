/* The verb agent. agent/session.h describes its steps. */
#include "cli/agent/ending.h"
#include "cli/agent/launch.h"
#include "cli/agent/options.h"
#include "cli/agent/ports.h"
#include "cli/agent/program/program.h"
#include "cli/agent/repository.h"
#include "cli/agent/start.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

static int prepare_options(struct session *session, hutch_error **err)
{
    HUTCH_AUTO_FREE char *engine = NULL;
    HUTCH_TRY(start_find_earlier(session, &engine, err));
    HUTCH_TRY(options_make(session, engine, err));
    note_if_part_of_repository(session);
    return program_provide(session, err);
}

static int start_and_run(struct session *session, struct ports *ports, hutch_result **out,
                         hutch_error **err)
{
    HUTCH_TRY(start_sandbox(session, err));
    HUTCH_TRY(ports_forward(ports, session->sandbox, err));
    if (session->api.key_name)
        notice("%s runs in sandbox %s; %s stays outside", session->agent.title, session->id,
               session->api.key_name);
    else
        notice("%s runs in sandbox %s", session->agent.title, session->id);
    return launch_agent(session, out, err);
}

/* Nothing that the agent has left running may go on using its key, or change a file after the user
 * has seen the list. */
static void stop_sandbox(const struct session *session)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    if (session->sandbox && hutch_sandbox_stop(session->sandbox, NULL, &problem) < 0)
        notice("warning: %s", hutch_error_message(problem));
}

static void explain_if_killed(const hutch_result *result)
{
    if (hutch_result_timed_out(result))
        notice("the agent timed out and was killed; --timeout sets the limit");
    else if (hutch_result_oom_killed(result))
        notice("the sandbox ran out of memory, and the kernel killed the agent; --memory sets the "
               "limit");
    else if (hutch_result_stopped(result))
        notice("the agent was ended, because its sandbox has stopped");
}

int verb_agent(const struct invocation *call, hutch_error **err)
{
    HUTCH_CLEANUP(session_clear) struct session session = { .lock = -1 };
    HUTCH_CLEANUP(ports_clear) struct ports ports = { 0 };
    HUTCH_TRY(session_begin(call, &session, err));
    HUTCH_TRY(ports_read(&session, &ports, err));
    HUTCH_TRY(prepare_options(&session, err));

    HUTCH_AUTO(hutch_result) result = NULL;
    int r = start_and_run(&session, &ports, &result, err);
    ports_clear(&ports);
    stop_sandbox(&session);
    if (r < 0) {
        /* The agent may have done hours of work before hutch lost it. */
        if (session.has_launched)
            notice("sandbox %s keeps what the agent has done; `hutch diff` shows it", session.id);
        return r;
    }
    if (call->json) {
        HUTCH_TRY(ending_print_json(&session, result, err));
    } else {
        explain_if_killed(result);
        HUTCH_TRY(ending_show(&session, err));
    }
    return hutch_result_exit_code(result);
}
