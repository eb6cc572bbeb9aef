/* start, stop and destroy. */
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

static void warn(void *unused, const char *message)
{
    (void)unused;
    notice("warning: %s", message);
}

static hutch_sandbox_options reporting(uint64_t flags)
{
    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = flags;
    options.on_progress = progress_show;
    options.on_warning = warn;
    return options;
}

int sandbox_from_options(const struct invocation *call, uint64_t flags, hutch_sandbox **out,
                         hutch_error **err)
{
    hutch_sandbox_options options = reporting(flags);
    return hutch_sandbox_new(out, call->config, &options, err);
}

int sandbox_from_id(const struct invocation *call, const char *id, hutch_sandbox **out,
                    hutch_error **err)
{
    hutch_sandbox_options options = reporting(0);
    return hutch_sandbox_open(out, id, call->config, &options, err);
}

int sandbox_from_operand(const struct invocation *call, hutch_sandbox **out, hutch_error **err)
{
    return sandbox_from_id(call, call->operands[0], out, err);
}

static int sandbox_to_start(const struct invocation *call, hutch_sandbox **out, hutch_error **err)
{
    if (!call->operand_count)
        return sandbox_from_options(call, 0, out, err);
    hutch_sandbox_options options = reporting(HUTCH_SANDBOX_PERMANENT);
    int r = hutch_sandbox_open(out, call->operands[0], call->config, &options, err);
    if (r != HUTCH_ENOT_FOUND && r != HUTCH_EINVALID)
        return r;
    return hutch__fail(err, r, "%s. To create a sandbox, give its id after --id",
                       hutch_error_message(*err));
}

int verb_start(const struct invocation *call, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(options_given(call, &options, err));
    if (json_object_size(json_object_get(options, "execEnv")))
        notice("warning: execEnv is never stored and start runs no command; give those variables "
               "to `hutch exec -e`");
    if (!hutch__json_flag(options, "deleteOnDestroy"))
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

/* What is missing is already as down as it can be. */
static int take_down(const struct invocation *call, hutch_status goal, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    int r = sandbox_from_operand(call, &sandbox, err);
    if (r < 0 && r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    if (sandbox && goal == HUTCH_STATUS_STOPPED)
        HUTCH_TRY(hutch_sandbox_stop(sandbox, call->cancel, err));
    else if (sandbox)
        HUTCH_TRY(hutch_sandbox_destroy(sandbox, call->force ? HUTCH_DESTROY_FORCE : 0,
                                        call->cancel, err));
    else if (!call->json)
        notice("there is no sandbox '%s', so nothing was done", call->operands[0]);
    if (!call->json)
        return 0;
    const char *id = sandbox ? hutch_sandbox_id(sandbox) : call->operands[0];
    return print_json(json_pack("{sosssb}", "id", hutch__json_text(id, strlen(id)), "status",
                                hutch_status_name(goal), "found", sandbox != NULL),
                      err);
}

int verb_stop(const struct invocation *call, hutch_error **err)
{
    return take_down(call, HUTCH_STATUS_STOPPED, err);
}

int verb_destroy(const struct invocation *call, hutch_error **err)
{
    return take_down(call, HUTCH_STATUS_DESTROYED, err);
}
