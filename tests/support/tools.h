/* Helpers for tests of a workspace's tools. In `arguments`, a single quote stands for a double
 * one. */
#pragma once

#include "support/background.h"

hutch_tool_result *call_tool(hutch_workspace *workspace, const char *tool, const char *arguments);
/* Returns the text of a call that must succeed. */
const char *said(hutch_workspace *workspace, const char *tool, const char *arguments);
/* Returns the text of a call that must fail. */
const char *tool_error(hutch_workspace *workspace, const char *tool, const char *arguments);
/* Returns the text that execute_command gives for a shell line. */
const char *ran(hutch_workspace *workspace, const char *line);
void put_file(hutch_sandbox *box, const char *path, const char *content);
/* Returns the number that follows `words` in a tool's text, such as a pid or an offset. */
const char *number_after(const char *answer, const char *words);
/* Calls a tool for the process `pid`, with further members of its arguments, and returns its text.
 */
const char *said_about(hutch_workspace *workspace, const char *tool, const char *pid,
                       const char *members);
