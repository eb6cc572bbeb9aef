/* mcp and serve. */
#include "server/servers.h"
#include "cli/cli.h"
#include "cli/terminal.h"

static void greet_person(const char *protocol)
{
    if (isatty(STDIN_FILENO))
        notice("waiting for %s on stdin, which a program is meant to send; Ctrl-D ends this",
               protocol);
}

/* At once, since only the model would see the failure of a start. */
static int check_volumes(json_t *volumes, hutch_error **err)
{
    const char *source;
    json_t *target;
    json_object_foreach(volumes, source, target) {
        if (access(source, F_OK) < 0)
            return hutch__fail(err, HUTCH_EINVALID,
                               "the volume's host path '%s' does not exist; give an absolute path, "
                               "since an MCP client expands no ~ and may start anywhere",
                               source);
    }
    return 0;
}

int verb_mcp(const struct invocation *call, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(options_given(call, &options, err));
    bool is_disposable = !json_object_get(options, "id");
    bool is_ephemeral = is_disposable && hutch__json_flag(options, "deleteOnDestroy");
    HUTCH_TRY(check_volumes(json_object_get(options, "volumes"), err));
    HUTCH_TRY(check_volumes(json_object_get(options, "reviewVolumes"), err));
    greet_person("MCP");
    return mcp_run(call->config, is_ephemeral ? HUTCH_SANDBOX_EPHEMERAL : 0, is_disposable,
                   call->cancel, err);
}

int verb_serve(const struct invocation *call, hutch_error **err)
{
    (void)err;
    greet_person("JSON-RPC");
    serve_run(call->config, call->cancel);
    return 0;
}
