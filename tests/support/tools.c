#include "support/tools.h"

static void free_result(void *result)
{
    hutch_tool_result_free(result);
}

hutch_tool_result *call_tool(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    hutch_tool_result *result;
    const char *json = with_double_quotes(arguments);
    assert_ok(hutch_workspace_call(workspace, tool, json, strlen(json), NULL, &result, &error));
    return after_test(free_result, result);
}

const char *said(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    const hutch_tool_result *result = call_tool(workspace, tool, arguments);
    if (result->is_error)
        fail_msg("%s", result->text);
    return result->text;
}

const char *tool_error(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    const hutch_tool_result *result = call_tool(workspace, tool, arguments);
    assert_true(result->is_error);
    return result->text;
}

const char *ran(hutch_workspace *workspace, const char *line)
{
    return said(workspace, "execute_command", text("{'command': '%s'}", line));
}

void put_file(hutch_sandbox *box, const char *path, const char *content)
{
    assert_ok(hutch_file_write(box, path, content, strlen(content), NULL, &error));
}

const char *number_after(const char *answer, const char *words)
{
    assert_contains(answer, words);
    const char *digits = strstr(answer, words) + strlen(words);
    return text("%.*s", (int)strspn(digits, "0123456789"), digits);
}

const char *said_about(hutch_workspace *workspace, const char *tool, const char *pid,
                       const char *members)
{
    return said(workspace, tool, text("{'pid': '%s'%s%s}", pid, *members ? ", " : "", members));
}
