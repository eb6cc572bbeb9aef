#include "support/tools.h"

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

GUEST_TEST(workspace_output_is_written_for_a_model)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "styled", "\033[1;31mred\033[0m\033]0;title\a\r\n10%\r100%\nab\bc\xff\n");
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
