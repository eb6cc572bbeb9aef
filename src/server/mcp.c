/* `hutch mcp` offers a workspace's tools and instructions over the Model Context Protocol, whose
 * versions are called revisions and are named by date. With revisions up to 2025-11-25, a client
 * begins with the handshake `initialize`. The newest revision has no handshake, and a client names
 * that revision in each request. */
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
    /* After the end of stdin, running calls get this long to finish, for a client that pipes its
     * requests in. The official clients send TERM two seconds after they close stdin. */
    GRACE_MS = 1000,
    /* The index in `revisions` of the newest one that opens with `initialize`. */
    NEWEST_WITH_HANDSHAKE = 1,
};

/* The revisions that hutch speaks, newest first. */
static const char *const revisions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                         "2024-11-05" };

HUTCH_DEFINE_AUTO(hutch_sandbox)
HUTCH_DEFINE_AUTO(hutch_workspace)
HUTCH_DEFINE_AUTO(hutch_tool_result)

static struct {
    hutch_sandbox *sandbox;
    hutch_workspace *workspace;
    hutch_cancel *prefetch_cancel;
    atomic_flag has_begun_prefetch;
    atomic_bool has_started;
    atomic_bool was_replaced; /* the sandbox is a new one, and the model has not been told */
} server = { .has_begun_prefetch = ATOMIC_FLAG_INIT };

/* Returns the entry of `revisions` that equals `name`, or NULL. The search starts at `first_index`,
 * and so skips newer revisions. */
static const char *find_revision(const char *name, size_t first_index)
{
    for (size_t i = first_index; i < HUTCH_COUNT(revisions); i++)
        if (strcmp(name, revisions[i]) == 0)
            return revisions[i];
    return NULL;
}

static json_t *all_revisions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < HUTCH_COUNT(revisions); i++)
        hutch__json_append(&list, json_string(revisions[i]));
    return list;
}

static json_t *server_info(void)
{
    return json_pack("{ssss}", "name", "hutch", "version", hutch_version());
}

static json_t *capabilities_and_instructions(void)
{
    HUTCH_AUTO_FREE char *text = NULL;
    if (hutch_workspace_instructions(server.workspace, NULL, &text, NULL) < 0)
        return NULL;
    json_t *result = json_pack("{s{s{}}}", "capabilities", "tools");
    hutch__json_set_text(&result, "instructions", *text ? text : NULL);
    return result;
}

static json_t *initialize(struct rpc_call *call)
{
    const char *agreed = find_revision(hutch__json_string_or(call->params, "protocolVersion", ""),
                                       NEWEST_WITH_HANDSHAKE);
    if (!agreed)
        agreed = revisions[NEWEST_WITH_HANDSHAKE];
    json_t *result = capabilities_and_instructions();
    hutch__json_merge(&result,
                      json_pack("{ssso}", "protocolVersion", agreed, "serverInfo", server_info()));
    return rpc_result(result);
}

static json_t *discover(struct rpc_call *call)
{
    (void)call;
    json_t *result = capabilities_and_instructions();
    hutch__json_merge(&result, json_pack("{so}", "supportedVersions", all_revisions()));
    return rpc_result(result);
}

static json_t *ping(struct rpc_call *call)
{
    (void)call;
    return rpc_result(json_object());
}

static void print_warning(void *unused, const char *message)
{
    (void)unused;
    fprintf(stderr, "hutch: warning: %s\n", message);
}

/* Pulls the image before the first tool call needs it. A failure is only a warning, because that
 * tool call pulls again, and tells the model if it fails too. */
static void prefetch_image(void *unused)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch_sandbox_prefetch(server.sandbox, server.prefetch_cancel, &error) < 0 &&
        !hutch_cancel_triggered(server.prefetch_cancel))
        print_warning(unused, hutch_error_message(error));
}

static json_t *list_tools(struct rpc_call *call)
{
    (void)call;
    if (!atomic_flag_test_and_set(&server.has_begun_prefetch))
        pool_run(prefetch_image, NULL);
    json_auto_t *tools = json_array();
    for (size_t i = 0; hutch_tool_at(i); i++) {
        const hutch_tool *tool = hutch_tool_at(i);
        json_auto_t *fields = tool_json(tool);
        json_t *hints =
            json_pack("{ss sb sb sb sb}", "title", tool->title, "readOnlyHint", tool->read_only,
                      "destructiveHint", !tool->read_only, "idempotentHint", tool->idempotent,
                      "openWorldHint", tool->reaches_network);
        if (json_object_set_new(fields, "annotations", hints) < 0 ||
            json_array_append(tools, fields) < 0)
            return NULL;
    }
    return rpc_result(json_pack("{sO}", "tools", tools));
}

/* The caller must hold rpc_lock(), so that the progress counts reach the client in increasing
 * order. */
static void send_progress(struct rpc_call *call, const char *message)
{
    const json_t *token = json_object_get(json_object_get(call->params, "_meta"), "progressToken");
    if (!json_is_string(token) && !json_is_number(token))
        return;
    if (hutch_cancel_triggered(call->cancel))
        return;
    call->progress_count++;
    json_t *params = json_pack("{so sI}", "progressToken", json_deep_copy(token), "progress",
                               (json_int_t)call->progress_count);
    hutch__json_set_text(&params, "message", message);
    rpc_notify("notifications/progress", params);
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
    if (bytes)
        snprintf(line, sizeof(line), "%.400s: %.0f MB", step, (double)bytes / 1e6);
    else
        snprintf(line, sizeof(line), "%.400s", step);
    if (rpc_current())
        report_line(rpc_current(), line);
}

/* Some clients time a call out unless they get progress notifications, so this sends one even while
 * the command prints nothing. */
static void keep_alive(struct rpc_call *call)
{
    send_progress(call, NULL);
}

/* If a start other than the first has to create the sandbox, someone has removed the old one. */
static void record_start(void *unused, hutch_sandbox *sandbox, hutch_outcome outcome)
{
    (void)unused;
    (void)sandbox;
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
    hutch_tool_options options = { .size = sizeof(options),
                                   .cancel = call->cancel,
                                   .on_progress = report_line,
                                   .user_data = call };
    int r = json_is_object(given) ? hutch__json_dump(given, &arguments, &error) : 0;
    if (r == 0)
        r = hutch_workspace_call(server.workspace, json_string_value(name), arguments,
                                 arguments ? strlen(arguments) : 0, &options, &result, &error);
    if (r == HUTCH_ENOT_FOUND)
        return rpc_error(RPC_INVALID_PARAMS, hutch_error_message(error), NULL);
    if (!result)
        return rpc_failure(error);
    const char *replacement_note =
        atomic_exchange(&server.was_replaced, false)
            ? "\n[The sandbox had been removed, so this ran in a new one, with none "
              "of the earlier files or processes]"
            : "";
    json_t *answer = json_pack("{s[{ssss+}] sb}", "content", "type", "text", "text", result->text,
                               replacement_note, "isError", result->is_error);
    if (result->json)
        hutch__json_merge(&answer, json_pack("{so}", "structuredContent",
                                             json_loads(result->json, JSON_ALLOW_NUL, NULL)));
    return rpc_result(answer);
}

/* Adds the members that the newest revision requires in a result, and takes ownership of `outcome`.
 * An error is returned unchanged. */
static json_t *add_members_of_newest_revision(json_t *outcome, bool is_cacheable)
{
    json_t *result = json_incref(json_object_get(outcome, "result"));
    if (!result)
        return outcome;
    json_decref(outcome);
    hutch__json_merge(&result, json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                         META "serverInfo", server_info()));
    if (is_cacheable)
        hutch__json_merge(&result, json_pack("{siss}", "ttlMs", 0, "cacheScope", "private"));
    return rpc_result(result);
}

static const struct {
    const char *name;
    json_t *(*answer)(struct rpc_call *call);
    bool is_cacheable;
} methods[] = {
    { .name = "tools/call", .answer = call_tool },
    { .name = "tools/list", .answer = list_tools, .is_cacheable = true },
    { .name = "server/discover", .answer = discover, .is_cacheable = true },
    { .name = "initialize", .answer = initialize },
    { .name = "ping", .answer = ping },
};

static json_t *answer_call(struct rpc_call *call)
{
    const char *revision =
        hutch__json_string(json_object_get(call->params, "_meta"), META "protocolVersion");
    if (revision && !find_revision(revision, 0))
        return rpc_error(UNSUPPORTED_VERSION,
                         "hutch does not speak that revision; choose one of those supported",
                         json_pack("{soss}", "supported", all_revisions(), "requested", revision));
    const json_t *capabilities =
        json_object_get(json_object_get(call->params, "_meta"), META "clientCapabilities");
    if (revision && !json_is_object(capabilities))
        return rpc_error(RPC_INVALID_PARAMS,
                         "a request that names its revision in _meta must also give " META
                         "clientCapabilities there",
                         NULL);
    for (size_t i = 0; i < HUTCH_COUNT(methods); i++) {
        if (strcmp(call->method, methods[i].name) != 0)
            continue;
        json_t *outcome = methods[i].answer(call);
        /* Only the newest revision of MCP has `server/discover`, or names a revision in each
         * request. */
        bool uses_newest_revision = revision || methods[i].answer == discover;
        if (!uses_newest_revision)
            return outcome;
        return add_members_of_newest_revision(outcome, methods[i].is_cacheable);
    }
    return rpc_error(RPC_METHOD_NOT_FOUND, "hutch has no such method; it offers only tools", NULL);
}

static void handle_notification(const char *method, const json_t *params)
{
    if (strcmp(method, "notifications/cancelled") == 0)
        rpc_cancel(json_object_get(params, "requestId"), false);
}

static void cancel_prefetch(void)
{
    hutch_cancel_trigger(server.prefetch_cancel);
}

int mcp_run(const hutch_config *config, uint64_t sandbox_flags, bool is_disposable,
            const hutch_cancel *shutdown, hutch_error **err)
{
    static const struct rpc_protocol protocol = { .answer = answer_call,
                                                  .on_notification = handle_notification,
                                                  .on_tick = keep_alive,
                                                  .on_shutdown = cancel_prefetch,
                                                  .grace_ms = GRACE_MS };
    hutch_sandbox_options options = { .size = sizeof(options),
                                      .flags = sandbox_flags,
                                      .on_start = record_start,
                                      .on_progress = report_step,
                                      .on_warning = print_warning };
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_workspace) workspace = NULL;
    HUTCH_AUTO(hutch_cancel) prefetch_cancel = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, config, &options, err));
    HUTCH_TRY(hutch_workspace_new(&workspace, sandbox, err));
    HUTCH_TRY(hutch_cancel_new(&prefetch_cancel, err));
    server.sandbox = sandbox;
    server.workspace = workspace;
    server.prefetch_cancel = prefetch_cancel;
    rpc_serve(&protocol, shutdown);
    if (!is_disposable || !server.has_started)
        return 0;
    /* A disposable sandbox is ephemeral unless deleteOnDestroy is false. In that case, the destroy
     * below only stops it. */
    bool is_kept = !(sandbox_flags & HUTCH_SANDBOX_EPHEMERAL);
    if (is_kept)
        fprintf(stderr, "hutch: kept sandbox %s\n", hutch_sandbox_id(sandbox));
    /* A client kills a server that is slow to exit, so an ephemeral sandbox is killed without a
     * TERM, unless another client has made it permanent. A kept one is stopped normally. */
    unsigned flags = is_kept ? 0 : HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL;
    int r = hutch_sandbox_destroy(sandbox, flags, NULL, err);
    if (r != HUTCH_EUNAPPLIED)
        return r;
    hutch__error_clear(err);
    fprintf(stderr, "hutch: " KEPT_FOR_REVIEW "\n", hutch_sandbox_id(sandbox),
            hutch_sandbox_container_name(sandbox));
    return 0;
}
