#include <netinet/in.h>
#include <sys/socket.h>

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
    assert_contains(tool_error(workspace, "execute_command", "{'line': 'ls'}"), "command");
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

TEST(workspace_takes_arguments_whose_meaning_is_plain)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *const calls[] = {
        "{'command': 'echo 1', 'timeout': '60', 'background': 'false', 'tail': '5'}",
        "{'command': 'echo 1', 'timeout': '2m', 'background': 0, 'terminal': 'False'}",
        "{'command': 'echo 1', 'wait_for_previous': true, 'description': 'Say it', '_id': 7}",
        "{'cmd': 'echo 1', 'workdir': '/', 'runInBackground': false}",
        "{'command': 'echo 1', 'cwd': '', 'wait_for': '', 'timeout': null}",
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
        assert_string_equal(said(workspace, "execute_command", calls[i]), "1\n[Exit code 0]");

    const char *const refusals[][2] = {
        { "{'command': 'touch ran', 'dry_run': true}", "no parameter 'dry_run'" },
        { "{'command': 'touch ran', 'timeout': 'soon'}", "'timeout' must be a number" },
        { "{'command': 'touch ran', 'background': 'maybe'}", "true or false" },
        { "{'command': 'touch ran', 'cmd': 'true'}", "given twice" },
    };
    for (size_t i = 0; i < sizeof(refusals) / sizeof(*refusals); i++)
        assert_contains(tool_error(workspace, "execute_command", refusals[i][0]), refusals[i][1]);
    assert_string_equal(ran(workspace, "ls"), "[No output]\n[Exit code 0]");
}

TEST(workspace_describes_its_tools_briefly)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    hutch_workspace_allow_forwarding(workspace);
    size_t length = 0;
    for (size_t i = 0; hutch_workspace_tool_at(workspace, i); i++) {
        const hutch_tool *tool = hutch_workspace_tool_at(workspace, i);
        char *schema;
        assert_ok(hutch_tool_input_schema(tool, &schema, &error));
        length += strlen(tool->name) + strlen(tool->description) + strlen(schema);
        free(schema);
    }
    assert_in_range(length, 1000, 9999);
}

static int connect_to_host_port(const char *port)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                   .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

GUEST_TEST(workspace_forwards_a_port_only_if_that_is_allowed)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_tool_result *none;
    assert_fails(
        hutch_workspace_call(workspace_of(box), "forward_port", "", 0, NULL, &none, &error),
        HUTCH_ENOT_FOUND, "no tool");

    hutch_workspace *workspace;
    assert_ok(hutch_workspace_new(&workspace, box, &error));
    hutch_workspace_allow_forwarding(workspace);
    const char *early = said(workspace, "forward_port", "{'port': 8000}");
    assert_contains(early, "Nothing listens");
    const char *port = number_after(early, "http://127.0.0.1:");
    spawn(box, "nc -ll -p 8000 -e echo hello");
    await(box, "nc 127.0.0.1 8000 </dev/null");
    const char *again = said(workspace, "forward_port", "{'port': 8000}");
    assert_string_equal(number_after(again, "http://127.0.0.1:"), port);
    assert_lacks(again, "Nothing listens");
    assert_contains(tool_error(workspace, "forward_port", "{'port': 4294975296}"), "65535");

    char greeting[7] = "";
    int fd = connect_to_host_port(port);
    assert_int_equal(recv(fd, greeting, 6, MSG_WAITALL), 6);
    assert_string_equal(greeting, "hello\n");
    hutch_workspace_free(workspace);
    close(fd);
    assert_int_equal(connect_to_host_port(port), -1);
}
