/* The verbs that change a sandbox's state: start, stop and destroy. */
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

/* Leaves *out NULL if there is no such sandbox, because it is not an error to stop or destroy a
 * missing sandbox. */
static int open_if_exists(const struct invocation *call, hutch_sandbox **out, hutch_error **err)
{
    int r = sandbox_from_operand(call, out, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    if (!call->json)
        notice("there is no sandbox '%s', so nothing was done", call->operands[0]);
    return 0;
}

static int print_status_as_json(const struct invocation *call, const hutch_sandbox *sandbox,
                                hutch_status status, hutch_error **err)
{
    const char *id = sandbox ? hutch_sandbox_id(sandbox) : call->operands[0];
    return print_json(json_pack("{sosssb}", "id", hutch__json_text(id, strlen(id)), "status",
                                hutch_status_name(status), "found", sandbox != NULL),
                      err);
}

int verb_stop(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(open_if_exists(call, &sandbox, err));
    if (sandbox)
        HUTCH_TRY(hutch_sandbox_stop(sandbox, call->cancel, err));
    return call->json ? print_status_as_json(call, sandbox, HUTCH_STATUS_STOPPED, err) : 0;
}

int verb_destroy(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(open_if_exists(call, &sandbox, err));
    unsigned flags = call->force ? HUTCH_DESTROY_FORCE : 0;
    if (sandbox)
        HUTCH_TRY(hutch_sandbox_destroy(sandbox, flags, call->cancel, err));
    return call->json ? print_status_as_json(call, sandbox, HUTCH_STATUS_DESTROYED, err) : 0;
}
