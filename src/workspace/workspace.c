/* The public calls on workspaces and their tools. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/sized.h"
#include "base/text.h"
#include "workspace/tool.h"

static const struct hutch__tool *const tools[] = {
    &hutch__execute_command, &hutch__get_process_output, &hutch__kill_process, &hutch__send_input,
    &hutch__read_file,       &hutch__write_file,         &hutch__edit_file,    &hutch__list_files,
};

HUTCH_DEFINE_AUTO(hutch_tool_result)

const hutch_tool *hutch_tool_at(size_t index)
{
    return index < HUTCH_COUNT(tools) ? &tools[index]->public : NULL;
}

int hutch_tool_input_schema(const hutch_tool *tool, char **out, hutch_error **err)
{
    json_auto_t *schema = hutch__fields_schema(((const struct hutch__tool *)tool)->input);
    if (json_object_set(schema, "additionalProperties", json_false()) < 0)
        return hutch__fail_memory(err);
    return hutch__json_dump(schema, out, err);
}

int hutch_tool_output_schema(const hutch_tool *tool, char **out, hutch_error **err)
{
    json_auto_t *schema = hutch__fields_schema(((const struct hutch__tool *)tool)->output);
    return hutch__json_dump(schema, out, err);
}

int hutch_workspace_new(hutch_workspace **out, hutch_sandbox *sandbox, hutch_error **err)
{
    *out = calloc(1, sizeof(**out));
    if (!*out)
        return hutch__fail_memory(err);
    (*out)->sandbox = sandbox;
    pthread_mutex_init(&(*out)->editing, NULL);
    return 0;
}

void hutch_workspace_free(hutch_workspace *workspace)
{
    if (workspace)
        pthread_mutex_destroy(&workspace->editing);
    free(workspace);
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

void hutch__tool_say(struct hutch__tool_call *call, const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    bool mid_line = call->text.length && call->text.data[call->text.length - 1] != '\n';
    hutch__buf_printf(&call->text, "%s%s", mid_line ? "\n" : "", line);
}

static void call_clear(struct hutch__tool_call *call)
{
    hutch__buf_clear(&call->text);
    json_decref(call->fields);
}

static int run(const struct hutch__tool *tool, struct hutch__tool_call *call, const char *json,
               size_t length, hutch_error **err)
{
    json_error_t problem;
    json_auto_t *arguments =
        length ? json_loadb(json, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem)
               : json_object();
    if (!json_is_object(arguments))
        return hutch__fail(err, HUTCH_EINVALID, "the arguments must be a JSON object%s%s",
                           arguments ? "" : ": ", arguments || !length ? "" : problem.text);
    HUTCH_TRY(hutch__fields_check(tool->input, arguments, err));
    const char *path =
        hutch__json_string_or(arguments, "path", hutch__json_string(arguments, "cwd"));
    if (path && hutch__text_matches(path, "~(/.*)?"))
        return hutch__fail(err, HUTCH_EINVALID,
                           "only a shell expands ~; give the whole path, which `echo ~` shows");
    call->arguments = arguments;
    return tool->run(call, err);
}

int hutch_workspace_call(hutch_workspace *workspace, const char *name, const char *arguments,
                         size_t length, const hutch_tool_options *options, hutch_tool_result **out,
                         hutch_error **err)
{
    HUTCH_CLEANUP(call_clear) struct hutch__tool_call call = { workspace, workspace->sandbox };
    HUTCH_TRY(hutch__sized_copy(&call.options, sizeof(call.options), options, err));
    size_t index = 0;
    while (index < HUTCH_COUNT(tools) && strcmp(tools[index]->public.name, name) != 0)
        index++;
    if (index == HUTCH_COUNT(tools))
        return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no tool '%.100s'; list the tools",
                           name);

    HUTCH_AUTO(hutch_error) problem = NULL;
    bool failed = run(tools[index], &call, arguments, length, &problem) < 0;
    if (hutch_cancel_triggered(call.options.cancel))
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (failed)
        hutch__tool_say(&call, "Error: %s", hutch_error_message(problem));
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__text_append_utf8(&text, call.text.data, call.text.length);
    HUTCH_AUTO(hutch_tool_result) result = calloc(1, sizeof(*result));
    if (!result || call.text.failed || !(result->text = hutch__buf_take(&text)))
        return hutch__fail_memory(err);
    result->is_error = failed;
    if (!failed)
        HUTCH_TRY(hutch__json_dump(call.fields, (char **)&result->json, err));
    *out = HUTCH_TAKE(result);
    return 0;
}

void hutch_tool_result_free(hutch_tool_result *result)
{
    if (!result)
        return;
    free((char *)result->text);
    free((char *)result->json);
    free(result);
}
