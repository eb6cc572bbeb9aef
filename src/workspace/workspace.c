/* The public calls on workspaces and their tools. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/sized.h"
#include "base/text.h"
#include "workspace/arguments.h"
#include "workspace/commands/shell.h"

static const struct hutch__tool *const *const tool_tables[] = {
    hutch__command_tools,   hutch__process_tools, hutch__file_tools,
    hutch__directory_tools, hutch__search_tools,
};

HUTCH_DEFINE_AUTO(hutch_tool_result)

const hutch_tool *hutch_tool_at(size_t index)
{
    size_t position = 0;
    for (size_t i = 0; i < HUTCH_COUNT(tool_tables); i++) {
        for (const struct hutch__tool *const *tool = tool_tables[i]; *tool; tool++) {
            if (position == index)
                return &(*tool)->public;
            position++;
        }
    }
    return NULL;
}

const hutch_tool *hutch_workspace_tool_at(const hutch_workspace *workspace, size_t index)
{
    if (hutch_tool_at(index))
        return hutch_tool_at(index);
    bool follows_last_tool = index > 0 && hutch_tool_at(index - 1);
    return follows_last_tool && workspace->allows_forwarding ? &hutch__forward_port_tool.public
                                                             : NULL;
}

/* The cast is valid because `public` is the first member of struct hutch__tool. */
static const struct hutch__tool *tool_from_public(const hutch_tool *tool)
{
    return (const struct hutch__tool *)tool;
}

static const struct hutch__tool *find_tool(const hutch_workspace *workspace, const char *name)
{
    for (size_t i = 0; hutch_workspace_tool_at(workspace, i); i++) {
        const hutch_tool *tool = hutch_workspace_tool_at(workspace, i);
        if (strcmp(tool->name, name) == 0)
            return tool_from_public(tool);
    }
    return NULL;
}

int hutch_tool_input_schema(const hutch_tool *tool, char **out, hutch_error **err)
{
    json_auto_t *schema = hutch__fields_schema(tool_from_public(tool)->input, NULL);
    if (json_object_set(schema, "additionalProperties", json_false()) < 0)
        return hutch__fail_memory(err);
    return hutch__json_dump(schema, out, err);
}

/* The schema gives only each field's type. Descriptions would take up room in the model's context,
 * so they are removed. So is the alternative type null (in `anyOf`), because a tool leaves a field
 * out instead of making it null. */
int hutch_tool_output_schema(const hutch_tool *tool, char **out, hutch_error **err)
{
    json_auto_t *schema = hutch__fields_schema(tool_from_public(tool)->output, NULL);
    const char *name;
    json_t *property;
    json_object_foreach(json_object_get(schema, "properties"), name, property) {
        json_t *non_null_schema = json_array_get(json_object_get(property, "anyOf"), 0);
        if (non_null_schema && json_object_update(property, non_null_schema) < 0)
            return hutch__fail_memory(err);
        json_object_del(property, "anyOf");
        json_object_del(property, "description");
    }
    return hutch__json_dump(schema, out, err);
}

int hutch_workspace_new(hutch_workspace **out, hutch_sandbox *sandbox, hutch_error **err)
{
    HUTCH_AUTO_FREE hutch_workspace *workspace = calloc(1, sizeof(*workspace));
    if (!workspace)
        return hutch__fail_memory(err);
    workspace->shell = hutch__shell_new();
    if (!workspace->shell)
        return hutch__fail_memory(err);
    workspace->sandbox = sandbox;
    pthread_mutex_init(&workspace->edit_mutex, NULL);
    pthread_mutex_init(&workspace->forwards_mutex, NULL);
    hutch__records_init(&workspace->records);
    *out = HUTCH_TAKE(workspace);
    return 0;
}

void hutch_workspace_free(hutch_workspace *workspace)
{
    if (!workspace)
        return;
    hutch__forwards_close(workspace);
    hutch__records_clear(&workspace->records, workspace->sandbox);
    hutch__shell_free(workspace->shell);
    pthread_mutex_destroy(&workspace->forwards_mutex);
    pthread_mutex_destroy(&workspace->edit_mutex);
    free(workspace);
}

void hutch_workspace_allow_forwarding(hutch_workspace *workspace)
{
    workspace->allows_forwarding = true;
}

int hutch_workspace_init(hutch_workspace *workspace, hutch_cancel *cancel, hutch_error **err)
{
    return hutch_sandbox_start(workspace->sandbox, NULL, cancel, err);
}

int hutch_workspace_destroy(hutch_workspace *workspace, hutch_cancel *cancel, hutch_error **err)
{
    return hutch_sandbox_destroy(workspace->sandbox, 0, cancel, err);
}

int hutch_workspace_instructions(hutch_workspace *workspace, void *request_context, char **out,
                                 hutch_error **err)
{
    return hutch_sandbox_instructions(workspace->sandbox, request_context, out, err);
}

void hutch__tool_print(struct hutch__tool_call *call, const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    bool mid_line = call->text.length && call->text.data[call->text.length - 1] != '\n';
    hutch__buf_printf(&call->text, "%s%s", mid_line ? "\n" : "", line);
}

void hutch__tool_end_step(const struct hutch__tool_call *call, const char *action,
                          const char *subject)
{
    /* The history keeps less of a name than this. */
    char name[1024];
    snprintf(name, sizeof(name), "%s %s", action, subject);
    hutch_review_end_step(call->sandbox, name);
}

static void call_clear(struct hutch__tool_call *call)
{
    hutch__buf_clear(&call->image);
    hutch__buf_clear(&call->text);
    json_decref(call->fields);
}

static int run_tool(const struct hutch__tool *tool, struct hutch__tool_call *call, const char *json,
                    size_t length, hutch_error **err)
{
    json_auto_t *arguments = NULL;
    HUTCH_TRY(hutch__arguments_read(tool->input, json, length, &arguments, err));
    call->arguments = arguments;
    return tool->run(call, err);
}

/* Returns the call's text as valid UTF-8. Each tool bounds its own text, so the cut here is only
 * for remarks that add up to more than was allowed for them. It keeps the end, where the remarks
 * are, and leaves room for one of the server's. */
static char *text_of_result(const struct hutch__tool_call *call, const hutch_error *error)
{
    enum { LENGTH_MAX = HUTCH_TOOL_TEXT_MAX - 300, START_BYTES = 28500, END_BYTES = 1000 };
    HUTCH_AUTO_BUF struct hutch__buf text = { .failed = call->text.failed };
    /* Some clients do not show a model that a call has failed, so the text begins with that. */
    if (error) {
        const char *message = hutch_error_message(error);
        hutch__buf_printf(&text, "Error: ");
        hutch__text_append_utf8(&text, message, strlen(message));
        hutch__buf_printf(&text, "%s", call->text.length ? "\n" : "");
    }
    hutch__text_append_utf8(&text, call->text.data, call->text.length);
    if (text.failed || text.length <= LENGTH_MAX)
        return hutch__buf_take(&text);
    HUTCH_AUTO_BUF struct hutch__buf cut = { 0 };
    hutch__text_append_utf8(&cut, text.data, START_BYTES);
    hutch__buf_printf(&cut, "\n[The answer was too long, and is cut here]\n");
    hutch__text_append_utf8(&cut, text.data + text.length - END_BYTES, END_BYTES);
    return hutch__buf_take(&cut);
}

int hutch_workspace_call(hutch_workspace *workspace, const char *name, const char *arguments,
                         size_t length, const hutch_tool_options *options, hutch_tool_result **out,
                         hutch_error **err)
{
    HUTCH_CLEANUP(call_clear)
    struct hutch__tool_call call = { .workspace = workspace,
                                     .sandbox = workspace->sandbox,
                                     .began_ms = hutch__now_ms() };
    HUTCH_TRY(hutch__sized_copy(&call.options, sizeof(call.options), options, err));
    const struct hutch__tool *tool = find_tool(workspace, name);
    if (!tool)
        return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no tool '%.100s'; list the tools",
                           name);

    HUTCH_AUTO(hutch_error) tool_error = NULL;
    int code = run_tool(tool, &call, arguments, length, &tool_error);
    bool failed = code < 0;
    if (hutch_cancel_triggered(call.options.cancel))
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    HUTCH_AUTO(hutch_tool_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    result->text = text_of_result(&call, tool_error);
    if (!result->text)
        return hutch__fail_memory(err);
    result->is_error = failed;
    result->error_code = code;
    if (!failed)
        HUTCH_TRY(hutch__json_dump(call.fields, (char **)&result->json, err));
    if (!failed && call.image_type) {
        result->image_type = call.image_type;
        result->image_length = call.image.length;
        result->image = hutch__buf_take(&call.image);
        if (!result->image)
            return hutch__fail_memory(err);
    }
    *out = HUTCH_TAKE(result);
    return 0;
}

void hutch_tool_result_free(hutch_tool_result *result)
{
    if (!result)
        return;
    free((char *)result->text);
    free((char *)result->json);
    free((void *)result->image);
    free(result);
}
