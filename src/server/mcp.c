/* The Model Context Protocol: a workspace's tools and instructions. Revisions up to 2025-11-25 open
 * with `initialize`; the newest has no handshake, and names itself in each request. */
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "server/describe.h"
#include "server/pool.h"
#include "server/rpc.h"
#include "server/servers.h"

#define META "io.modelcontextprotocol/"

enum {
    UNSUPPORTED_VERSION = -32022,
    /* For a client that pipes its requests in. The official ones send TERM after two seconds. */
    GRACE_MS = 1000,
};

static const char *const revisions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                         "2024-11-05" };

HUTCH_DEFINE_AUTO(hutch_sandbox)
HUTCH_DEFINE_AUTO(hutch_workspace)
HUTCH_DEFINE_AUTO(hutch_tool_result)

static struct {
    hutch_sandbox *sandbox;
    hutch_workspace *workspace;
    hutch_cancel *leaving;
    atomic_flag prefetched;
    atomic_bool has_started;
    atomic_bool was_replaced; /* and the model has not been told */
} server = { .prefetched = ATOMIC_FLAG_INIT };

static const char *revision_named(const char *name, size_t newest)
{
    for (size_t i = newest; i < HUTCH_COUNT(revisions); i++)
        if (strcmp(name, revisions[i]) == 0)
            return revisions[i];
    return NULL;
}

static json_t *all_revisions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < HUTCH_COUNT(revisions); i++)
        json_array_append_new(list, json_string(revisions[i]));
    return list;
}

static json_t *server_info(void)
{
    return json_pack("{ssss}", "name", "hutch", "version", hutch_version());
}

static json_t *introduction(void)
{
    HUTCH_AUTO_FREE char *text = NULL;
    if (hutch_workspace_instructions(server.workspace, NULL, &text, NULL) < 0)
        return NULL;
    return json_pack("{s{s{}} so*}", "capabilities", "tools", "instructions",
                     *text ? hutch__json_text(text, strlen(text)) : NULL);
}

static json_t *initialize(struct rpc_call *call)
{
    const char *agreed =
        revision_named(hutch__json_string_or(call->params, "protocolVersion", ""), 1);
    json_t *result = introduction();
    json_object_update_new(result,
                           json_pack("{ssso}", "protocolVersion", agreed ? agreed : revisions[1],
                                     "serverInfo", server_info()));
    return rpc_result(result);
}

static json_t *discover(struct rpc_call *call)
{
    (void)call;
    json_t *result = introduction();
    json_object_set_new(result, "supportedVersions", all_revisions());
    return rpc_result(result);
}

static json_t *ping(struct rpc_call *call)
{
    (void)call;
    return rpc_result(json_object());
}

static void warn(void *unused, const char *message)
{
    (void)unused;
    fprintf(stderr, "hutch: warning: %s\n", message);
}

/* The first call reports a failure to the model, if it happens again. */
static void prefetch(void *unused)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch_sandbox_prefetch(server.sandbox, server.leaving, &error) < 0 &&
        !hutch_cancel_triggered(server.leaving))
        warn(unused, hutch_error_message(error));
}

static json_t *list_tools(struct rpc_call *call)
{
    (void)call;
    if (!atomic_flag_test_and_set(&server.prefetched))
        pool_run(prefetch, NULL);
    json_auto_t *tools = json_array();
    const hutch_tool *tool;
    for (size_t i = 0; (tool = hutch_tool_at(i)); i++) {
        json_t *fields = tool_json(tool);
        json_t *hints =
            json_pack("{ss sb sb sb sb}", "title", tool->title, "readOnlyHint", tool->read_only,
                      "destructiveHint", !tool->read_only, "idempotentHint", tool->idempotent,
                      "openWorldHint", tool->reaches_network);
        if ((json_object_set_new(fields, "annotations", hints) |
             json_array_append_new(tools, fields)) < 0)
            return NULL;
    }
    return rpc_result(json_pack("{sO}", "tools", tools));
}

/* Under the lock, which keeps the count rising from one message to the next. */
static void send_progress(struct rpc_call *call, const char *message)
{
    const json_t *token = json_object_get(json_object_get(call->params, "_meta"), "progressToken");
    if ((json_is_string(token) || json_is_number(token)) && !hutch_cancel_triggered(call->cancel))
        rpc_notify("notifications/progress",
                   json_pack("{so sI so*}", "progressToken", json_deep_copy(token), "progress",
                             (json_int_t)++call->counter, "message",
                             message ? hutch__json_text(message, strlen(message)) : NULL));
}

static void report_line(void *call, const char *line)
{
    rpc_lock();
    send_progress(call, line);
    rpc_unlock();
}

static void report_step(void *unused, const char *step, uint64_t bytes)
{
    (void)unused;
    char line[512];
    snprintf(line, sizeof(line), bytes ? "%.400s: %.0f MB" : "%.400s", step, (double)bytes / 1e6);
    if (rpc_current())
        report_line(rpc_current(), line);
}

/* So that a client that waits while there is progress does not give up on a quiet command. */
static void keep_alive(struct rpc_call *call)
{
    send_progress(call, NULL);
}

static void note_start(void *unused, hutch_sandbox *sandbox, hutch_outcome outcome)
{
    (void)unused, (void)sandbox;
    if (atomic_exchange(&server.has_started, true) && outcome == HUTCH_CREATED)
        server.was_replaced = true;
}

static json_t *call_tool(struct rpc_call *call)
{
    const json_t *name = json_object_get(call->params, "name");
    const json_t *given = json_object_get(call->params, "arguments");
    if (!json_is_string(name) || strlen(json_string_value(name)) != json_string_length(name) ||
        (given && !json_is_object(given) && !json_is_null(given)))
        return rpc_error(RPC_INVALID_PARAMS,
                         "a call has a tool's name, and its arguments as an object", NULL);
    HUTCH_AUTO_FREE char *arguments = NULL;
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO(hutch_tool_result) result = NULL;
    hutch_tool_options options = { sizeof(options), call->cancel, report_line, call };
    int r = json_is_object(given) ? hutch__json_dump(given, &arguments, &error) : 0;
    if (r == 0)
        r = hutch_workspace_call(server.workspace, json_string_value(name), arguments,
                                 arguments ? strlen(arguments) : 0, &options, &result, &error);
    if (!result)
        return r == HUTCH_ENOT_FOUND
                   ? rpc_error(RPC_INVALID_PARAMS, hutch_error_message(error), NULL)
                   : rpc_failure(error);
    const char *news = atomic_exchange(&server.was_replaced, false)
                           ? "\n[The sandbox had been removed, so this ran in a new one, with none "
                             "of the earlier files or processes]"
                           : "";
    return rpc_result(json_pack(
        "{s[{ssss+}] so* sb}", "content", "type", "text", "text", result->text, news,
        "structuredContent", result->json ? json_loads(result->json, JSON_ALLOW_NUL, NULL) : NULL,
        "isError", result->is_error));
}

static const struct {
    const char *name;
    json_t *(*answer)(struct rpc_call *call);
    bool is_cacheable;
} methods[] = {
    { "tools/call", call_tool },
    { "tools/list", list_tools, true },
    { "server/discover", discover, true },
    { "initialize", initialize },
    { "ping", ping },
};

static json_t *answer(struct rpc_call *call)
{
    const char *named =
        hutch__json_string(json_object_get(call->params, "_meta"), META "protocolVersion");
    if (named && !revision_named(named, 0))
        return rpc_error(UNSUPPORTED_VERSION,
                         "hutch does not speak that revision; choose one of those supported",
                         json_pack("{soss}", "supported", all_revisions(), "requested", named));
    for (size_t i = 0; i < HUTCH_COUNT(methods); i++) {
        if (strcmp(call->method, methods[i].name) != 0)
            continue;
        json_t *outcome = methods[i].answer(call);
        json_t *result = json_object_get(outcome, "result");
        if (!named && methods[i].answer != discover)
            return outcome;
        json_object_update_new(result, json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                 META "serverInfo", server_info()));
        if (methods[i].is_cacheable)
            json_object_update_new(result,
                                   json_pack("{siss}", "ttlMs", 0, "cacheScope", "private"));
        return outcome;
    }
    return rpc_error(RPC_METHOD_NOT_FOUND, "hutch has no such method; it offers only tools", NULL);
}

static void notified(const char *method, const json_t *params)
{
    if (strcmp(method, "notifications/cancelled") == 0)
        rpc_cancel(json_object_get(params, "requestId"), false);
}

static void leave(void)
{
    hutch_cancel_trigger(server.leaving);
}

int mcp_run(const hutch_config *config, uint64_t sandbox_flags, bool is_disposable,
            const hutch_cancel *stop, hutch_error **err)
{
    static const struct rpc_protocol protocol = { .answer = answer,
                                                  .notified = notified,
                                                  .tick = keep_alive,
                                                  .leaving = leave,
                                                  .grace_ms = GRACE_MS };
    hutch_sandbox_options options = { sizeof(options), sandbox_flags, .on_start = note_start,
                                      .on_progress = report_step, .on_warning = warn };
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_workspace) workspace = NULL;
    HUTCH_AUTO(hutch_cancel) leaving = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, config, &options, err));
    HUTCH_TRY(hutch_workspace_new(&workspace, sandbox, err));
    HUTCH_TRY(hutch_cancel_new(&leaving, err));
    server.sandbox = sandbox;
    server.workspace = workspace;
    server.leaving = leaving;
    rpc_serve(&protocol, stop);
    if (!is_disposable || !server.has_started)
        return 0;
    bool is_kept = !(sandbox_flags & HUTCH_SANDBOX_EPHEMERAL);
    if (is_kept)
        fprintf(stderr, "hutch: kept sandbox %s\n", hutch_sandbox_id(sandbox));
    /* A client kills a server that takes long to leave. */
    unsigned flags = is_kept ? 0 : HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL;
    int r = hutch_sandbox_destroy(sandbox, flags, NULL, err);
    if (r != HUTCH_EUNAPPLIED)
        return r;
    hutch__error_clear(err);
    fprintf(stderr, "hutch: " KEPT_FOR_REVIEW "\n", hutch_sandbox_id(sandbox),
            hutch_sandbox_container_name(sandbox));
    return 0;
}
