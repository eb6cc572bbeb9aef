/* The shell of execute_command: what carries over from one command to the next. */
#include "support/tools.h"

#define DONE "[No output]\n[Exit code 0]"

/* Only the embedded engine has the image `host`, which has bash and dash. */
static bool has_host_image(void)
{
    return engine_has("guest-is-init");
}

/* Unlike ran(), this takes any text, also with quotes and backslashes. */
static const char *ran_exactly(hutch_workspace *workspace, const char *line)
{
    json_t *object = json_pack("{ss}", "command", line);
    char *arguments = after_test(free, json_dumps(object, 0));
    json_decref(object);
    hutch_tool_result *result;
    assert_ok(hutch_workspace_call(workspace, "execute_command", arguments, strlen(arguments), NULL,
                                   &result, &error));
    const char *answer = text("%s", result->text);
    hutch_tool_result_free(result);
    return answer;
}

static void check_state_carries_over(hutch_workspace *workspace)
{
    assert_string_equal(ran(workspace, "cd /etc; export A=1 GONE=1; B=2"),
                        DONE "\n[The next command starts in /etc]\n"
                             "[A relative path or cwd of a tool still starts in /workspace]");
    assert_string_equal(ran(workspace, "unset GONE FROM_OPTIONS; echo $PWD $A.$B"),
                        "/etc 1.\n[Exit code 0]");
    assert_string_equal(ran(workspace, "echo $GONE.$FROM_OPTIONS; false"),
                        ".\n[Exit code 1]\n[This ran in /etc]");
    assert_contains(ran(workspace, "cd -"), "[The next command starts in /workspace]");

    const char *const endings[] = { "exit 3",      "set -e; false; export A=no",
                                    "trap : EXIT", "set -auvx",
                                    "IFS=0",       "exec 9>/dev/null >&- 2>&-" };
    for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++) {
        assert_lacks(ran(workspace, text("export A=%zu; %s", i, endings[i])), "hutch");
        assert_string_equal(ran(workspace, "echo $A"), text("%zu\n[Exit code 0]", i));
    }

    assert_contains(ran(workspace, "trap : EXIT; cd /etc; exit"),
                    "No cd or export of this command");
    assert_string_equal(ran(workspace, "IFS=0"), DONE);

    const char *value = "$(printf 'a\\047\"$x`\\\\\\n\\nexport B=\\047\\377\\t$\\047 \\\\')";
    ran_exactly(workspace, text("export A=\"%s\" Z=last", value));
    assert_string_equal(ran_exactly(workspace, text("[ \"$A\" = \"%s\" ] && echo $Z.$B", value)),
                        "last.\n[Exit code 0]");
    assert_lacks(ran(workspace, "export -p"), "__hutch");
}

TEST(shell_keeps_its_directory_and_variables)
{
    check_state_carries_over(workspace_of(sandbox_from("{'env': {'FROM_OPTIONS': '1'}}")));
}

TEST_IF(shell_keeps_them_in_bash_and_dash_too, has_host_image())
{
    const char *config = "{'image': 'host', 'env': {'FROM_OPTIONS': '1', 'PATH': '%s'}}";
    check_state_carries_over(workspace_of(sandbox_from(text(config, "/usr/bin:/bin"))));
    check_state_carries_over(workspace_of(sandbox_from(text(config, "/no/bash/here"))));
}

TEST_IF(shell_is_bash_where_the_image_has_it, has_host_image())
{
    hutch_sandbox *box = sandbox_from("{'image': 'host'}");
    hutch_workspace *workspace = workspace_of(box);
    const char *line =
        "echo export A={1,2} >env; source ./env; ls /none &>/dev/null; echo $A {a,b}";
    for (int i = 0; i < 2; i++)
        assert_string_equal(ran(workspace, line), "2 a b\n[Exit code 0]");
    assert_contains(said(workspace, "execute_command",
                         "{'command': 'echo $A {a,b}', 'background': true, 'wait_for': 'never'}"),
                    "2 a b\n");
    assert_contains(ran(workspace, "true\\nmissing"), "bash: line 2: missing: command not found");
    ran(workspace, "export UID");
    assert_string_equal(ran(workspace, "printenv UID A"), "0\n2\n[Exit code 0]");
    assert_string_equal(output_of(box, "echo {a,b}"), "{a,b}\n");
}

TEST_IF(shell_follows_bash_coming_and_going, has_host_image())
{
    hutch_workspace *workspace =
        workspace_of(sandbox_from("{'image': 'host', 'env': {'PATH': '/workspace'}}"));
    assert_string_equal(ran(workspace, "/bin/cp /bin/bash .; echo {a,b}"), "{a,b}\n[Exit code 0]");
    assert_string_equal(ran(workspace, "/bin/rm bash; echo {a,b}"), "a b\n[Exit code 0]");
    assert_string_equal(ran(workspace, "echo {a,b}"), "{a,b}\n[Exit code 0]");
}

GUEST_TEST(shell_is_not_changed_by_cwd_the_background_or_a_timeout)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    ran(workspace, "mkdir a b; ln -s a link; cd link; export A=1");
    assert_string_equal(said(workspace, "execute_command", "{'command': 'pwd', 'cwd': 'b'}"),
                        "/workspace/b\n[Exit code 0]");
    assert_contains(tool_error(workspace, "execute_command", "{'command': 'pwd', 'cwd': 'B'}"),
                    "Did you mean '/workspace/b'");
    assert_contains(said(workspace, "execute_command",
                         "{'command': 'echo $PWD $A; cd /; export A=2', 'wait_for': 'never'}"),
                    "/workspace/link 1\n");
    said(workspace, "execute_command",
         "{'command': 'cd /; export A=3; sleep 600', 'timeout': 0.2}");
    assert_string_equal(ran(workspace, "echo $PWD $A"), "/workspace/link 1\n[Exit code 0]");
    assert_contains(said(workspace, "execute_command", "{'command': 'cd /etc', 'cwd': '/etc'}"),
                    "[The next command starts in /etc]");
}

TEST(shell_never_runs_a_command_in_another_directory_unannounced)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    ran(workspace, "mkdir a b; cd a");
    assert_contains(ran(workspace, "rmdir ../a"), "gone, so the next command starts in /workspace");
    ran(workspace, "cd b");
    output_of(box, "rmdir b");
    assert_contains(tool_error(workspace, "execute_command", "{'command': 'touch ran'}"),
                    "the command was not run");
    assert_string_equal(ran(workspace, "pwd; ls"), "/workspace\n[Exit code 0]");
}

static bool export_beside_others(void *workspace, int index)
{
    char arguments[256];
    snprintf(arguments, sizeof(arguments),
             "{\"command\": \"touch %d; until [ $(ls | wc -l) = 4 ]; do sleep 0.02; done; "
             "export V%d=%d; [ %d != 0 ] || cd /etc\"}",
             index, index, index, index);
    hutch_tool_result *result = NULL;
    bool done = hutch_workspace_call(workspace, "execute_command", arguments, strlen(arguments),
                                     NULL, &result, NULL) == 0 &&
                !result->is_error;
    hutch_tool_result_free(result);
    return done;
}

TEST(shell_keeps_the_changes_of_commands_that_run_at_once)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    assert_int_equal(in_threads(4, export_beside_others, workspace), 4);
    assert_string_equal(ran(workspace, "echo $PWD $V0 $V1 $V2 $V3"), "/etc 0 1 2 3\n[Exit code 0]");
}

GUEST_TEST(shell_is_hidden_from_its_command)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    assert_string_equal(ran(workspace, "ps -o args >list; grep -c some-name list; echo $#"),
                        "0\n0\n[Exit code 0]");
    assert_string_equal(ran(workspace, "cat; ls /proc/self/fd"), "0\n1\n2\n3\n[Exit code 0]");
}

GUEST_TEST(shell_has_limits_on_a_command_and_on_variables)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *count = text("echo %s | wc -c", repeated('x', 500000));
    assert_string_equal(ran(workspace, count), "500001\n[Exit code 0]");
    assert_contains(
        said(workspace, "execute_command", text("{'command': '%s', 'wait_for': 'never'}", count)),
        "500001\n");
    assert_contains(tool_error(workspace, "execute_command",
                               text("{'command': '%s'}", repeated('x', (1 << 20) + 1))),
                    "write_file");
    ran(workspace, text("export A=%s B=%s", repeated('a', 90000), repeated('b', 90000)));
    assert_contains(ran(workspace, "export C=$A"), "do not carry over");
    assert_string_equal(ran(workspace, "echo ${#A} ${#B} ${#C}"), "90000 90000 0\n[Exit code 0]");
}
