#include "support/background.h"

static void free_result(void *result)
{
    hutch_tool_result_free(result);
}

/* In `arguments`, a single quote stands for a double one. */
static hutch_tool_result *call(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    hutch_tool_result *result;
    const char *json = with_double_quotes(arguments);
    assert_ok(hutch_workspace_call(workspace, tool, json, strlen(json), NULL, &result, &error));
    return after_test(free_result, result);
}

static const char *said(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    const hutch_tool_result *result = call(workspace, tool, arguments);
    if (result->is_error)
        fail_msg("%s", result->text);
    return result->text;
}

static const char *tool_error(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    const hutch_tool_result *result = call(workspace, tool, arguments);
    assert_true(result->is_error);
    return result->text;
}

static const char *ran(hutch_workspace *workspace, const char *line)
{
    return said(workspace, "execute_command", text("{'command': '%s'}", line));
}

TEST(workspace_starts_and_destroys_its_sandbox)
{
    hutch_sandbox *box = sandbox_from("{'id': 'held'}");
    hutch_workspace *workspace = workspace_of(box);
    assert_ok(hutch_workspace_init(workspace, NULL, &error));
    assert_true(container_runs("held"));
    assert_string_equal(ran(workspace, "echo 1; echo 2 >&2; echo 3; exit 4"),
                        "1\n2\n3\n[Exit code 4]");
    assert_contains(
        said(workspace, "execute_command", "{'command': 'echo so far; sleep 600', 'timeout': 1}"),
        "so far\n[Timed out after");
    assert_contains(tool_error(workspace, "execute_command", "{'cmd': 'ls'}"), "command");
    assert_contains(tool_error(workspace, "execute_command", "{'command': 'ls', 'tail': -1}"),
                    "tail");
    assert_contains(tool_error(workspace, "execute_command", "{'command"), "JSON object");
    hutch_tool_result *none;
    assert_fails(hutch_workspace_call(workspace, "nothing", "{}", 2, NULL, &none, &error),
                 HUTCH_ENOT_FOUND, "no tool");
    assert_ok(hutch_workspace_destroy(workspace, NULL, &error));
    assert_false(container_exists("held"));
}

static void put(hutch_sandbox *box, const char *path, const char *content)
{
    assert_ok(hutch_file_write(box, path, content, strlen(content), NULL, &error));
}

GUEST_TEST(workspace_output_is_written_for_a_model)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put(box, "styled", "\033[1;31mred\033[0m\033]0;title\a\r\n10%\r100%\nab\bc\xff\n");
    assert_string_equal(ran(workspace, "cat styled"), "red\n100%\nac\xef\xbf\xbd\n[Exit code 0]");
    assert_contains(ran(workspace, "kill -SEGV $$"), "signal SIGSEGV; exit code 139");

    const char *cut = ran(workspace, "seq 100000");
    const char *gap = strchr(cut, '[');
    char *end;
    unsigned long omitted = strtoul(gap + 1, &end, 10);
    const char *rest = end + strlen(" bytes left out]\n");
    assert_memory_equal(cut, "1\n2\n", 4);
    assert_contains(rest, "\n99999\n100000\n[Exit code 0]");
    assert_in_range(strlen(cut), 29000, 30100);
    assert_int_equal((size_t)(gap - cut) + omitted + strlen(rest) - strlen("[Exit code 0]"),
                     strlen(output_of(box, "seq 100000")));
}

TEST_IF(workspace_says_that_a_memory_limit_is_refused, has_guest() && !engine_has("limits"))
{
    hutch_workspace *refused = workspace_of(sandbox_from("{'memory': '256M'}"));
    assert_contains(tool_error(refused, "execute_command", "{'command': 'true'}"), "memory");
}

TEST_IF(workspace_says_that_memory_ran_out, has_guest() && engine_has("limits"))
{
    assert_contains(ran(workspace_of(sandbox_from("{'memory': '256M'}")),
                        "exec dd if=/dev/zero of=/dev/null bs=1G count=1"),
                    "ran out of memory");
}

GUEST_TEST(workspace_looks_after_background_processes)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *started =
        said(workspace, "execute_command", "{'command': 'echo one; cat', 'background': true}");
    uint64_t id = strtoull(strpbrk(started, "0123456789"), NULL, 10);
    const char *pid = text("'pid': '%llu'", (unsigned long long)id);
    await_output(box, id, "one");
    assert_string_equal(said(workspace, "get_process_output", text("{%s}", pid)),
                        "one\n[Still running. For only what comes next, give offset 4]");
    assert_contains(said(workspace, "get_process_output", "{}"), "running: echo one; cat");
    said(workspace, "send_input", text("{%s, 'input': 'two', 'close': true}", pid));
    assert_string_equal(
        said(workspace, "get_process_output", text("{%s, 'offset': 4, 'wait': true}", pid)),
        "two\n[Exit code 0]");
    assert_contains(said(workspace, "kill_process", text("{%s}", pid)), "already ended");
    assert_contains(tool_error(workspace, "kill_process", "{'pid': 12}"), "12");
}

static bool mark_line(void *workspace, int index)
{
    char arguments[128];
    snprintf(arguments, sizeof(arguments),
             "{\"path\": \"shared\", \"old_string\": \"%d\", \"new_string\": \"x\"}", index);
    hutch_tool_result *result = NULL;
    bool done = hutch_workspace_call(workspace, "edit_file", arguments, strlen(arguments), NULL,
                                     &result, NULL) == 0 &&
                !result->is_error;
    hutch_tool_result_free(result);
    return done;
}

GUEST_TEST(workspace_edits_exactly_or_not_at_all)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "printf 'a\\r\\nb\\r\\na\\377\\r\\n' >dos; chmod 750 dos");
    const char *edit = "{'path': 'dos', 'old_string': '%s', 'new_string': '%s'%s}";
    assert_contains(tool_error(workspace, "edit_file", text(edit, "a", "c", "")), "2 times");
    assert_contains(tool_error(workspace, "edit_file", text(edit, "z", "c", "")),
                    "not in the file");
    said(workspace, "edit_file", text(edit, "a\\nb", "a\\nx\\nb", ""));
    said(workspace, "edit_file", text(edit, "a", "aa", ", 'replace_all': true"));
    assert_string_equal(output_of(box, "cat dos; stat -c %a dos"),
                        "aa\r\nx\r\nb\r\naa\377\r\n750\n");
    assert_contains(tool_error(workspace, "edit_file", text(edit, "b", "b", "")), "nothing");
    assert_contains(tool_error(workspace, "write_file", "{'path': '~/x', 'content': ''}"), "shell");
    put(box, "shared", "01234567");
    assert_int_equal(in_threads(8, mark_line, workspace), 8);
    assert_string_equal(output_of(box, "cat shared"), "xxxxxxxx");
}

GUEST_TEST(workspace_reads_and_lists_in_parts)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    output_of(box, "mkdir -p d/e .git/x; seq 400000 >d/long; ln -s d l; : >\"$(printf 'n\\nl')\"");
    assert_string_equal(
        said(workspace, "read_file", "{'path': 'd/long', 'offset': 399998, 'limit': 2}"),
        "399998\n399999\n[Lines 399998 to 399999. For more, give offset 400000]");
    assert_contains(tool_error(workspace, "read_file", "{'path': 'd/long', 'offset': 400001}"),
                    "no line");
    assert_contains(tool_error(workspace, "read_file", "{'path': '/bin/busybox'}"), "binary");
    assert_string_equal(said(workspace, "list_files", "{'depth': 2}"),
                        ".git/ (not entered)\nd/\nd/e/\nd/long (2688895 bytes)\nl -> d\n"
                        "n\\nl (0 bytes)");
    output_of(box, "cd d/e; touch $(seq 600)");
    assert_contains(said(workspace, "list_files", "{'path': 'd/e'}"), "[Cut at 500 entries");
}
