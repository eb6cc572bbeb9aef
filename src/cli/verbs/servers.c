/* The verbs that serve another program over stdio: mcp and serve. */
#include "server/servers.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

/* Many clients give up on a call after 60 seconds, even if it reports progress. */
enum { DEFAULT_ANSWER_WITHIN_MS = 50000 };

static void explain_if_on_terminal(const char *protocol)
{
    if (isatty(STDIN_FILENO))
        notice("waiting for %s on stdin, which a program is meant to send; Ctrl-D ends this",
               protocol);
}

int verb_mcp(const struct invocation *call, hutch_error **err)
{
    struct option_summary options;
    HUTCH_TRY(summarize_options(call, &options, err));
    struct mcp_options server = {
        /* If the user gave no id, nobody could find the sandbox again, so it ends when the client
         * disconnects. */
        .is_disposable = !options.has_id,
        .is_ephemeral = !options.has_id && options.delete_on_destroy,
        .forwards_ports = call->forwards_ports,
    };
    if (call->answer_within_ms != HUTCH_NO_TIMEOUT)
        server.answer_within_ms =
            call->answer_within_ms ? call->answer_within_ms : DEFAULT_ANSWER_WITHIN_MS;
    /* The volumes are checked now, because the sandbox starts only at the first tool call, and only
     * the model would see an error then. */
    HUTCH_TRY(check_volumes_exist(call, err));
    explain_if_on_terminal("MCP");
    return mcp_run(call->config, &server, call->cancel, err);
}

int verb_serve(const struct invocation *call, hutch_error **err)
{
    (void)err;
    explain_if_on_terminal("JSON-RPC");
    serve_run(call->config, call->cancel);
    return 0;
}
