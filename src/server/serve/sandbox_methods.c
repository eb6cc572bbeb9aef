/* Sandbox objects, their lifecycle, and their tools. */
#include <inttypes.h>
#include <string.h>

#include "server/describe.h"
#include "server/serve/method.h"

enum { HANDLES_MAX = 16384 };

HUTCH_DEFINE_AUTO(hutch_info)
HUTCH_DEFINE_AUTO(hutch_tool_result)

static struct hutch__list handles;

int handle_find(uint64_t number, struct handle **out, hutch_error **err)
{
    rpc_lock();
    LIST_EACH(handle, handle, &handles) {
        if (handle->number == number) {
            handle->references++;
            *out = handle;
            break;
        }
    }
    rpc_unlock();
    return *out ? 0
                : hutch__fail(err, HUTCH_EINVALID,
                              "there is no sandbox object %" PRIu64
                              "; sandbox.new and sandbox.open give one",
                              number);
}

void handle_free(struct handle *handle)
{
    rpc_lock();
    bool is_last = handle && !--handle->references;
    rpc_unlock();
    if (!is_last)
        return;
    hutch_workspace_free(handle->workspace);
    hutch_sandbox_free(handle->sandbox);
    free(handle);
}

static void handle_close(struct handle *handle)
{
    rpc_lock();
    bool is_listed = handle->number;
    handle->number = 0;
    if (is_listed)
        hutch__list_remove(&handles, &handle->node);
    rpc_unlock();
    if (is_listed)
        handle_free(handle);
}

void handles_close(void)
{
    LIST_EACH(handle, handle, &handles)
        handle_close(handle);
}

static void warn(void *unused, const char *message)
{
    (void)unused;
    request_notify(request_current(), "warning",
                   json_pack("{so}", "message", hutch__json_text(message, strlen(message))));
}

static int make_sandbox(struct request *request, struct handle *handle, hutch_error **err)
{
    const char *id = hutch__json_string(request->params, "id");
    const char *provider = hutch__json_string(request->params, "provider");
    unsigned flags = request_flag(request, "ephemeral", HUTCH_SANDBOX_EPHEMERAL) |
                     request_flag(request, "manualStart", HUTCH_SANDBOX_MANUAL_START);
    hutch_sandbox_options options = { sizeof(options), flags, .on_progress = request_progress,
                                      .on_warning = warn };
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(request_config(request, provider, &config, err));
    if (id)
        return hutch_sandbox_open(&handle->sandbox, id, config, &options, err);
    if (!provider)
        return hutch_sandbox_new(&handle->sandbox, config, &options, err);
    HUTCH_AUTO_FREE char *stored = NULL;
    json_auto_t *none = json_object();
    const json_t *given = json_object_get(request->params, "config");
    HUTCH_TRY(hutch__json_dump(given ? given : none, &stored, err));
    return hutch_provider_create(hutch_provider_find(provider), &handle->sandbox, stored,
                                 strlen(stored), config, &options, err);
}

static int open_handle(struct request *request, hutch_error **err)
{
    static uint64_t last_number;
    HUTCH_AUTO(handle) handle = calloc(1, sizeof(*handle));
    if (!handle)
        return hutch__fail_memory(err);
    handle->references = 1;

    HUTCH_TRY(make_sandbox(request, handle, err));
    HUTCH_TRY(hutch_workspace_new(&handle->workspace, handle->sandbox, err));
    HUTCH_AUTO_FREE char *instructions = NULL;
    HUTCH_TRY(hutch_sandbox_instructions(handle->sandbox, NULL, &instructions, err));
    rpc_lock();
    uint64_t number = handles.count < HANDLES_MAX ? ++last_number : 0;
    if (number) {
        handle->number = number;
        handle->references++;
        hutch__list_add(&handles, &handle->node);
    }
    rpc_unlock();
    if (!number)
        return hutch__fail(err, HUTCH_ELIMIT, "the server holds 16384 sandbox objects; close some");
    const hutch_sandbox *sandbox = handle->sandbox;
    return request_answer(request,
                          json_pack("{sI sb ss ss ss ss so}", "sandbox", (json_int_t)number,
                                    "supportsCheckpoints",
                                    hutch_sandbox_supports(sandbox, "checkpointName"), "id",
                                    hutch_sandbox_id(sandbox), "name", hutch_sandbox_name(sandbox),
                                    "provider", hutch_sandbox_provider(sandbox), "containerName",
                                    hutch_sandbox_container_name(sandbox), "instructions",
                                    hutch__json_text(instructions, strlen(instructions))),
                          err);
}

static int close_handle(struct request *request, hutch_error **err)
{
    (void)err;
    handle_close(request->handle);
    return 0;
}

static int prefetch(struct request *request, hutch_error **err)
{
    return hutch_sandbox_prefetch(request->sandbox, request->cancel, err);
}

static int start(struct request *request, hutch_error **err)
{
    hutch_outcome outcome;
    HUTCH_TRY(hutch_sandbox_start(request->sandbox, &outcome, request->cancel, err));
    return request_answer(request,
                          json_pack("{ss ss}", "outcome",
                                    outcome == HUTCH_CREATED ? "created" : "connected",
                                    "workingDir", hutch_sandbox_working_dir(request->sandbox)),
                          err);
}

static int stop(struct request *request, hutch_error **err)
{
    return hutch_sandbox_stop(request->sandbox, request->cancel, err);
}

static int destroy(struct request *request, hutch_error **err)
{
    return hutch_sandbox_destroy(
        request->sandbox, hutch__json_flag(request->params, "force") ? HUTCH_DESTROY_FORCE : 0,
        request->cancel, err);
}

static int status(struct request *request, hutch_error **err)
{
    return request_answer(
        request,
        json_pack("{ss}", "status", hutch_status_name(hutch_sandbox_status(request->sandbox))),
        err);
}

static int info(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_info) found = NULL;
    HUTCH_TRY(hutch_sandbox_info(request->sandbox, &found, request->cancel, err));
    return request_answer(request, info_json(found), err);
}

static int list_tools(struct request *request, hutch_error **err)
{
    json_t *tools = json_array();
    for (size_t i = 0; hutch_tool_at(i); i++)
        json_array_append_new(tools, tool_json(hutch_tool_at(i)));
    return request_answer(request, json_pack("{so}", "tools", tools), err);
}

static void report_line(void *unused, const char *line)
{
    request_progress(unused, line, 0);
}

static int call_tool(struct request *request, hutch_error **err)
{
    const json_t *given = json_object_get(request->params, "arguments");
    HUTCH_AUTO_FREE char *arguments = NULL;
    HUTCH_AUTO(hutch_tool_result) result = NULL;
    if (given)
        HUTCH_TRY(hutch__json_dump(given, &arguments, err));
    hutch_tool_options options = { sizeof(options), request->cancel, report_line };
    HUTCH_TRY(hutch_workspace_call(request->handle->workspace,
                                   hutch__json_string(request->params, "name"), arguments,
                                   arguments ? strlen(arguments) : 0, &options, &result, err));
    return request_answer(
        request,
        json_pack("{ss so* sb}", "text", result->text, "structured",
                  result->json ? json_loads(result->json, JSON_ALLOW_NUL, NULL) : NULL, "isError",
                  result->is_error),
        err);
}

const struct method sandbox_methods[] = {
    { "sandbox.new",
      PARAMS(CONFIG, { "provider", HUTCH_FIELD_TEXT }, { "ephemeral", HUTCH_FIELD_SWITCH },
             { "manualStart", HUTCH_FIELD_SWITCH }),
      open_handle },
    { "sandbox.open",
      PARAMS({ "id", HUTCH_FIELD_TEXT, true }, CONFIG, { "manualStart", HUTCH_FIELD_SWITCH }),
      open_handle },
    { "sandbox.close", PARAMS(SANDBOX), close_handle },
    { "sandbox.prefetch", PARAMS(SANDBOX), prefetch },
    { "sandbox.start", PARAMS(SANDBOX), start },
    { "sandbox.stop", PARAMS(SANDBOX), stop },
    { "sandbox.destroy", PARAMS(SANDBOX, { "force", HUTCH_FIELD_SWITCH }), destroy },
    { "sandbox.status", PARAMS(SANDBOX), status },
    { "sandbox.info", PARAMS(SANDBOX), info },
    { "tool.list", NO_PARAMS, list_tools },
    { "tool.call",
      PARAMS(SANDBOX, { "name", HUTCH_FIELD_TEXT, true }, { "arguments", HUTCH_FIELD_OBJECT }),
      call_tool },
    { 0 },
};
