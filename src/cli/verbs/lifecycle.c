/* The verbs that change a sandbox's state: start, stop, reset and destroy. */
#include <string.h>

#include "cli/output.h"
#include "cli/verbs/verbs.h"

static int sandbox_to_start(const struct invocation *call, hutch_sandbox **out, hutch_error **err)
{
    if (!call->operand_count)
        return sandbox_from_options(call, 0, out, err);
    int r = sandbox_from_id(call, call->operands[0], HUTCH_SANDBOX_PERMANENT, out, err);
    if (r != HUTCH_ENOT_FOUND && r != HUTCH_EINVALID)
        return r;
    hutch_reason reason = hutch_error_reason(*err);
    if (reason == HUTCH_REASON_BAD_OPTION_VALUE)
        return r;
    return hutch__fail_because(err, r, reason, "%s. To create a sandbox, give its id after --id",
                               hutch_error_message(*err));
}

int verb_start(const struct invocation *call, hutch_error **err)
{
    struct option_summary options;
    HUTCH_TRY(summarize_options(call, &options, err));
    if (options.has_exec_env)
        notice("warning: execEnv is never stored and start runs no command; give those variables "
               "to `hutch exec -e`");
    if (!options.delete_on_destroy)
        notice("warning: --keep (deleteOnDestroy) only keeps a sandbox that fails to start here; "
               "`hutch destroy` always deletes");
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    hutch_outcome outcome;
    HUTCH_TRY(sandbox_to_start(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_start(sandbox, &outcome, call->cancel, err));
    if (call->json)
        return print_json(json_pack("{ssssss}", "id", hutch_sandbox_id(sandbox), "containerName",
                                    hutch_sandbox_container_name(sandbox), "outcome",
                                    outcome == HUTCH_CREATED ? "created" : "connected"),
                          err);
    print_line(hutch_sandbox_id(sandbox));
    return 0;
}

/* What stop, reset or destroy does with each of its sandboxes. */
struct action {
    int (*run)(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err);
    hutch_status outcome;
    bool accepts_missing; /* it is not an error if there is no such sandbox */
};

/* With --json, *out describes the outcome. */
static int act_on_one(const struct invocation *call, const char *id, const struct action *action,
                      json_t **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    int r = sandbox_from_id(call, id, 0, &sandbox, err);
    if (r == HUTCH_ENOT_FOUND && action->accepts_missing) {
        hutch__error_clear(err);
        if (!call->json)
            notice("there is no sandbox '%s', so nothing was done for that id", id);
    } else if (r < 0) {
        return r;
    } else {
        HUTCH_TRY(action->run(call, sandbox, err));
        id = hutch_sandbox_id(sandbox);
    }
    if (call->json)
        *out = json_pack("{sosssb}", "id", hutch__json_text(id, strlen(id)), "status",
                         hutch_status_name(action->outcome), "found", sandbox != NULL);
    return 0;
}

static json_t *failure_as_json(const char *id, const hutch_error *error)
{
    json_t *fields = json_pack("{ss}", "code", hutch_code_name(hutch_error_code(error)));
    hutch__json_set_text(&fields, "reason", hutch_reason_name(hutch_error_reason(error)));
    hutch__json_set_text(&fields, "message", hutch_error_message(error));
    return json_pack("{soso}", "id", hutch__json_text(id, strlen(id)), "error", fields);
}

/* No id at all is accepted, because that is what `$(hutch list -q)` gives if nothing matches. */
static int act_on_several(const struct invocation *call, const struct action *action,
                          hutch_error **err)
{
    if (!call->operand_count && !call->json)
        notice("no id was given, so nothing was done");
    json_auto_t *outcomes = json_array();
    int code = 0;
    for (size_t i = 0; i < call->operand_count; i++) {
        if (hutch_cancel_triggered(call->cancel))
            return hutch__fail(err, HUTCH_ECANCELLED, "cancelled before sandbox '%.200s'",
                               call->operands[i]);
        HUTCH_AUTO(hutch_error) error = NULL;
        json_t *outcome = NULL;
        int r = act_on_one(call, call->operands[i], action, &outcome, &error);
        if (r == HUTCH_ECANCELLED)
            return hutch__error_copy(err, error);
        if (r < 0) {
            notice("%.200s: %s", call->operands[i], hutch_error_message(error));
            code = EXIT_HUTCH_FAILED;
        }
        if (call->json)
            hutch__json_append(&outcomes,
                               r < 0 ? failure_as_json(call->operands[i], error) : outcome);
    }
    if (call->json)
        HUTCH_TRY(print_json(HUTCH_TAKE(outcomes), err));
    return code;
}

static int act_on_operands(const struct invocation *call, const struct action *action,
                           hutch_error **err)
{
    if (call->operand_count != 1)
        return act_on_several(call, action, err);
    json_t *outcome = NULL;
    HUTCH_TRY(act_on_one(call, call->operands[0], action, &outcome, err));
    return call->json ? print_json(outcome, err) : 0;
}

static int stop(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    return hutch_sandbox_stop(sandbox, call->cancel, err);
}

int verb_stop(const struct invocation *call, hutch_error **err)
{
    struct action action = { .run = stop,
                             .outcome = HUTCH_STATUS_STOPPED,
                             .accepts_missing = true };
    return act_on_operands(call, &action, err);
}

static int reset(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    return hutch_sandbox_reset(sandbox, call->force ? HUTCH_RESET_FORCE : 0, call->cancel, err);
}

int verb_reset(const struct invocation *call, hutch_error **err)
{
    struct action action = { .run = reset, .outcome = HUTCH_STATUS_STOPPED };
    return act_on_operands(call, &action, err);
}

static int destroy(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    return hutch_sandbox_destroy(sandbox, call->force ? HUTCH_DESTROY_FORCE : 0, call->cancel, err);
}

int verb_destroy(const struct invocation *call, hutch_error **err)
{
    struct action action = { .run = destroy,
                             .outcome = HUTCH_STATUS_DESTROYED,
                             .accepts_missing = true };
    return act_on_operands(call, &action, err);
}
