#include "server/mcp/tools.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json/base64.h"
#include "base/text.h"
#include "server/describe.h"
#include "server/mcp/starter.h"

enum {
    /* Another client may stop the sandbox again and again, so the starts of one call need a bound.
     */
    STARTS_MAX = 8,
    /* A tool that waits answers by itself when its time is up. Any other is cancelled at the first
     * tick that comes this much later. */
    OVERDUE_MS = 1500,
    /* A warning waits for a result that is at most this long, so that it fits in the size limit. */
    ROOMY_RESULT_BYTES = 8000,
    WARNING_MAX_BYTES = 1000,
};

HUTCH_DEFINE_AUTO(hutch_tool_result)

static struct {
    hutch_workspace *workspace;
    uint64_t answer_within_ms;
    atomic_bool has_new_sandbox;
    atomic_bool client_is_gemini;
    _Atomic(char *) untold_warning;
} tools;

void tools_init(hutch_workspace *workspace, uint64_t answer_within_ms)
{
    tools.workspace = workspace;
    tools.answer_within_ms = answer_within_ms;
}

void tools_set_client(const char *name)
{
    tools.client_is_gemini = name && hutch__text_starts_with(name, "gemini-cli");
}

void tools_note_new_sandbox(void)
{
    tools.has_new_sandbox = true;
}

void tools_note_warning(void *unused, const char *message)
{
    starter_print_warning(unused, message);
    if (!hutch__text_starts_with(message, HUTCH_PHRASE_STALE))
        return;
    HUTCH_AUTO_BUF struct hutch__buf note = { 0 };
    hutch__buf_printf(&note, "\n[Tell the user of this warning from hutch: ");
    hutch__text_append_utf8(&note, message, strnlen(message, WARNING_MAX_BYTES));
    hutch__buf_printf(&note, "]");
    if (!note.failed)
        free(atomic_exchange(&tools.untold_warning, hutch__buf_take(&note)));
}

/* Without `alwaysLoad`, Claude Code shows its model only the names of these tools, beside the full
 * descriptions of its own, which act on the host. */
static json_t *describe_tool(const hutch_tool *tool)
{
    json_t *fields = tool_json(tool);
    json_object_del(fields, "outputSchema");
    hutch__json_merge(&fields,
                      json_pack("{s{sb sb sb sb} s{sb}}", "annotations", "readOnlyHint",
                                tool->read_only, "destructiveHint", !tool->read_only,
                                "idempotentHint", tool->idempotent, "openWorldHint",
                                tool->reaches_network, "_meta", "anthropic/alwaysLoad", true));
    return fields;
}

json_t *tools_list(struct rpc_call *call)
{
    (void)call;
    starter_prefetch();
    json_t *list = json_array();
    for (size_t i = 0; hutch_workspace_tool_at(tools.workspace, i); i++)
        hutch__json_append(&list, describe_tool(hutch_workspace_tool_at(tools.workspace, i)));
    return rpc_result(json_pack("{so}", "tools", list));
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

/* Some clients time a call out unless they get progress notifications, so this sends one even while
 * the command prints nothing. */
void tools_tick(struct rpc_call *call)
{
    send_progress(call, NULL);
    if (call->overdue_at_ms && hutch__now_ms() >= call->overdue_at_ms) {
        call->is_overdue = true;
        hutch_cancel_trigger(call->cancel);
    }
}

/* To cancel execute_command would kill its command. It outlasts the limit only on the transport
 * `exec`, where it cannot give a pid. */
static void set_overdue_time(struct rpc_call *call, const char *name)
{
    if (!tools.answer_within_ms || strcmp(name, "execute_command") == 0)
        return;
    rpc_lock();
    call->overdue_at_ms = hutch__now_ms() + tools.answer_within_ms + OVERDUE_MS;
    rpc_unlock();
}

/* The result is never 0 if there is a limit, since that would mean none. */
static uint64_t time_left_ms(uint64_t began_ms)
{
    if (!tools.answer_within_ms)
        return 0;
    uint64_t elapsed_ms = hutch__now_ms() - began_ms;
    return elapsed_ms < tools.answer_within_ms ? tools.answer_within_ms - elapsed_ms : 1;
}

/* Gemini CLI shows the model a result with `isError` as escaped JSON, after all of the call's
 * arguments. An error's text says that it is one, so that client goes without the flag. */
static json_t *result_with_text(const char *text, bool is_error)
{
    const char *note = "";
    if (atomic_exchange(&tools.has_new_sandbox, false))
        note = "\n[The sandbox had been removed. This is a new one, with none of the earlier files "
               "or processes]";
    HUTCH_AUTO_FREE char *warning =
        strlen(text) <= ROOMY_RESULT_BYTES ? atomic_exchange(&tools.untold_warning, NULL) : NULL;
    return json_pack("{s[{ssss++}] sb}", "content", "type", "text", "text", text, note,
                     warning ? warning : "", "isError", is_error && !tools.client_is_gemini);
}

static json_t *answer_with_error(const char *message)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_printf(&text, "Error: ");
    hutch__text_append_utf8(&text, message, strlen(message));
    return text.failed ? NULL : rpc_result(result_with_text(text.data, true));
}

static json_t *answer_with_result(const hutch_tool_result *result)
{
    /* Gemini's API takes no GIF, and its refusal would end the conversation. */
    if (result->image && tools.client_is_gemini && strcmp(result->image_type, "image/gif") == 0)
        return answer_with_error("this client cannot show a GIF; convert it to PNG, and read that");
    json_auto_t *answer = result_with_text(result->text, result->is_error);
    if (result->image) {
        json_t *image = json_pack("{ss so ss}", "type", "image", "data",
                                  hutch__base64_encode(result->image, result->image_length),
                                  "mimeType", result->image_type);
        if (json_array_append_new(json_object_get(answer, "content"), image) < 0)
            return NULL;
    }
    return rpc_result(HUTCH_TAKE(answer));
}

static json_t *answer_with_failure(struct rpc_call *call, const hutch_error *error)
{
    if (call->is_overdue)
        return answer_with_error("the call took longer than a client waits, and was cancelled, "
                                 "perhaps with a part of its "
                                 "work done; ask for less, or do it with a command");
    if (hutch_error_code(error) == HUTCH_ENOT_FOUND)
        return rpc_error(RPC_INVALID_PARAMS, hutch_error_message(error), NULL);
    return rpc_failure(error);
}

/* The sandbox has HUTCH_SANDBOX_MANUAL_START, so a tool that needs it to start fails with
 * HUTCH_ESTOPPED before it has changed anything, and can be repeated. */
static json_t *run_tool(struct rpc_call *call, const char *name, const char *arguments)
{
    uint64_t began_ms = hutch__now_ms();
    hutch_tool_options options = { .size = sizeof(options),
                                   .cancel = call->cancel,
                                   .on_progress = report_line,
                                   .user_data = call };
    for (int starts = 0;; starts++) {
        HUTCH_AUTO(hutch_error) error = NULL;
        HUTCH_AUTO(hutch_tool_result) result = NULL;
        options.answer_within_ms = time_left_ms(began_ms);
        if (hutch_workspace_call(tools.workspace, name, arguments,
                                 arguments ? strlen(arguments) : 0, &options, &result, &error) < 0)
            return answer_with_failure(call, error);
        if (result->error_code != HUTCH_ESTOPPED || starts == STARTS_MAX)
            return answer_with_result(result);
        options.answer_within_ms = time_left_ms(began_ms);
        if (starter_wait(&options, &error) < 0)
            return answer_with_error(hutch_error_message(error));
    }
}

json_t *tools_call(struct rpc_call *call)
{
    const json_t *name = json_object_get(call->params, "name");
    const json_t *given = json_object_get(call->params, "arguments");
    if (!json_is_string(name) || strlen(json_string_value(name)) != json_string_length(name) ||
        (given && !json_is_object(given) && !json_is_null(given)))
        return rpc_error(RPC_INVALID_PARAMS,
                         "a call has a tool's name, and its arguments as an object", NULL);
    HUTCH_AUTO_FREE char *arguments = NULL;
    HUTCH_AUTO(hutch_error) error = NULL;
    if (json_is_object(given) && hutch__json_dump(given, &arguments, &error) < 0)
        return rpc_failure(error);
    set_overdue_time(call, json_string_value(name));
    return run_tool(call, json_string_value(name), arguments);
}
