/* The tools for long output, slow commands and programs that take input. */
#include "support/tools.h"

static const char *started(hutch_workspace *workspace, const char *arguments)
{
    return number_after(said(workspace, "execute_command", arguments), "with pid ");
}

static const char *output_with(hutch_workspace *workspace, const char *pid, const char *members)
{
    return said_about(workspace, "get_process_output", pid, members);
}

static json_t *fields_of(hutch_workspace *workspace, const char *tool, const char *arguments)
{
    const hutch_tool_result *result = call_tool(workspace, tool, arguments);
    assert_non_null(result->json);
    assert_in_range(strlen(result->text), 0, 29999);
    return parsed(strdup(result->json));
}

/* Follows the remark in each answer, as a model would, and returns all that it was shown. */
static const char *output_by_pages(hutch_workspace *workspace, const char *command)
{
    const char *all = "";
    json_t *answer = fields_of(workspace, "execute_command", text("{'command': '%s'}", command));
    for (;;) {
        const char *shown = json_string_value(json_object_get(answer, "output"));
        const char *remark = strchr(shown, '[');
        if (!remark)
            return text("%s%s", all, shown);
        all = text("%s%.*s", all, (int)(remark - shown), shown);
        answer =
            fields_of(workspace, "get_process_output",
                      text("{'pid': %s, 'offset': %s, 'length': %s}", number_after(remark, "pid "),
                           number_after(remark, "offset "), number_after(remark, "length ")));
    }
}

static char *without_newlines(const char *lines)
{
    char *copy = text("%s", lines);
    char *end = copy;
    for (; *lines; lines++) {
        if (*lines != '\n')
            *end++ = *lines;
    }
    *end = '\0';
    return copy;
}

GUEST_TEST(output_that_was_left_out_can_be_fetched)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *cut = ran(workspace, "seq 1000000");
    assert_memory_equal(cut, "1\n2\n", 4);
    assert_contains(cut, "\n999999\n1000000\n[Exit code 0]");
    assert_in_range(strlen(cut), 27000, 29000);
    assert_string_equal(
        output_with(workspace, number_after(cut, "pid "), "'filter': '500000|654321'"),
        "@3388888: 500000\n@4469135: 654321\n[Exit code 0]");

    const char *numbers = output_of(box, "seq 20000");
    assert_string_equal(output_by_pages(workspace, "seq 20000"), numbers);
    put_file(box, "colour", "s/.*/\033[1m&\033[0m\r/");
    assert_string_equal(output_by_pages(workspace, "seq 20000 | sed -f colour"), numbers);
    const char *one_line = "printf %s€ $(seq 20000)";
    assert_string_equal(without_newlines(output_by_pages(workspace, one_line)),
                        output_of(box, one_line));
}

GUEST_TEST(output_stays_within_its_limits)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "not-text", repeated('\xff', 100000));
    assert_contains(ran(workspace, "cat not-text"), "bytes left out");
    assert_in_range(strlen(ran(workspace, "cat not-text")), 20000, 29000);

    const char *flood = number_after(ran(workspace, "yes 123456789 | head -c 40000000"), "pid ");
    assert_contains(output_with(workspace, flood, "'offset': 0, 'length': 10"),
                    "6445568 bytes are no longer kept");
    const char *newest = NULL;
    for (int i = 0; i < 32; i++)
        newest = said(workspace, "execute_command", "{'command': 'seq 2', 'tail': 1}");
    assert_contains(tool_error(workspace, "get_process_output", text("{'pid': %s}", flood)),
                    "no process");
    assert_string_equal(output_with(workspace, number_after(newest, "pid "), "'offset': 0"),
                        "1\n2\n[Exit code 0]");
}

GUEST_TEST(output_of_a_process_is_shown_once)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *first =
        said(workspace, "execute_command", "{'command': 'echo one; cat', 'wait_for': 'one'}");
    assert_memory_equal(first, "one\n[Running", 12);
    assert_contains(first, "kill does not take it");
    const char *pid = number_after(first, "with pid ");
    assert_contains(output_with(workspace, pid, ""), "[No new output");
    assert_contains(said(workspace, "get_process_output", "{}"), "running: echo one; cat");
    assert_string_equal(
        said_about(workspace, "send_input", pid, "'input': 'two\\n', 'wait_for': 'x|two'"),
        "two\n[Still running]");
    assert_contains(output_with(workspace, pid, "'wait_for': 'two', 'timeout': 0.1"),
                    "has not appeared");
    assert_string_equal(output_with(workspace, pid, "'offset': 0"), "one\ntwo\n[Still running]");
    assert_contains(output_with(workspace, pid, "'tail': 1"), "]\ntwo\n[Still running]");
    said_about(workspace, "send_input", pid, "'input': 'three', 'close': true");
    assert_contains(output_with(workspace, pid, "'wait': true"), "[Exit code 0]");
    assert_contains(said_about(workspace, "kill_process", pid, ""), "already ended");
    assert_contains(tool_error(workspace, "kill_process", "{'pid': 12}"), "ps or $!");
}

GUEST_TEST(output_filter_minds_case_only_for_a_capital)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    said(workspace, "execute_command",
         "{'command': 'echo 0 fail; echo FAIL a; exit 3', 'tail': 1}");
    const char *listing = said(workspace, "get_process_output", "{}");
    assert_contains(listing, " exited with 3: echo 0 fail");
    const char *pid = number_after(listing, "");
    assert_string_equal(output_with(workspace, pid, "'filter': 'FAIL'"),
                        "@7: FAIL a\n[Exit code 3]");
    assert_contains(output_with(workspace, pid, "'filter': 'fail'"), "@0: 0 fail\n@7: FAIL a\n");
    assert_contains(output_with(workspace, pid, "'filter': 'F.*a'"), "not a regular expression");
    pid = number_after(ran(workspace, "printf %3997sneedle%40000s"), "pid ");
    assert_contains(output_with(workspace, pid, "'filter': 'needle'"), " needle ");
}

GUEST_TEST(output_of_another_clients_process_includes_stderr)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *pid = text("%llu", (unsigned long long)spawn(box, "echo oh >&2"));
    assert_string_equal(output_with(workspace, pid, "'wait': true"), "oh\n[Exit code 0]");
    assert_lacks(output_with(workspace, pid, ""), "oh");
}

GUEST_TEST(waiting_just_after_a_start_finds_what_came_with_it)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *pid = started(workspace, "{'command': 'echo -n ready:; cat', 'background': true}");
    assert_string_equal(output_with(workspace, pid, "'wait_for': 'ready'"),
                        "ready:\n[Still running]");
}

GUEST_TEST(process_that_has_died_is_reported_at_once)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *died = said(workspace, "execute_command",
                            "{'command': 'echo port in use; exit 1', 'wait_for': 'listening'}");
    assert_contains(died, "port in use\n[The text of wait_for has not appeared]\n[Exit code 1]\n"
                          "[It has already ended");
    assert_contains(tool_error(workspace, "send_input",
                               text("{'pid': %s, 'input': 'x'}", number_after(died, "pid was "))),
                    "Error: the process had already ended");
}

GUEST_TEST(signal_reaches_the_program_and_not_a_shell_around_it)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "server",
             "trap 'echo reloaded' HUP; trap 'echo bye; exit 7' TERM; echo up\n"
             "while :; do read -r line; done\n");
    const char *pid = started(workspace, "{'command': 'sh server', 'wait_for': 'up'}");
    assert_contains(said_about(workspace, "kill_process", pid, "'signal': 'HUP'"),
                    "[Still running]");
    assert_contains(tool_error(workspace, "kill_process", text("{'pid': %s, 'signal': 'X'}", pid)),
                    "no signal");
    said_about(workspace, "kill_process", pid, "'signal': 15");
    assert_string_equal(output_with(workspace, pid, "'offset': 0, 'wait': true"),
                        "up\nreloaded\nbye\n[It exited after it was signalled; exit code 7]");
}

GUEST_TEST(terminal_of_a_tool_answers_at_each_prompt)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "repl", "[ -t 0 ] && while printf '> '; read -r line; do eval \"$line\"; done\n");
    const char *first =
        said(workspace, "execute_command", "{'command': 'sh repl', 'terminal': true}");
    assert_memory_equal(first, "> \n[Running", 11);
    const char *pid = number_after(first, "with pid ");
    assert_string_equal(said_about(workspace, "send_input", pid,
                                   "'input': 'sleep 0.3; echo $TERM\\n', 'timeout': 60"),
                        "sleep 0.3; echo $TERM\ndumb\n> \n[Still running]");
    /* The echo of the input has the awaited text too. */
    assert_contains(said_about(workspace, "send_input", pid,
                               "'input': 'sleep 0.5; echo finished\\n', 'wait_for': 'finished'"),
                    "echo finished\nfinished\n");
    assert_contains(
        said_about(workspace, "send_input", pid,
                   "'input': 'sleep 0.5; echo first\\n: second\\n', 'wait_for': 'first'"),
        "\nfirst\n");
    assert_contains(
        said_about(workspace, "send_input", pid,
                   "'input': 'stty -echo; echo name; read x; echo got $x\\n', 'timeout': 1"),
        "no prompt yet");
    assert_lacks(
        said_about(workspace, "send_input", pid, "'input': 'bob\\n', 'wait_for': 'got bob'"),
        "has not appeared");
    said_about(workspace, "send_input", pid, "'input': '\\u0003'");
    assert_contains(output_with(workspace, pid, "'wait': true"), "SIGINT");
}

static hutch_tool_result *call_with(hutch_workspace *workspace, const char *tool,
                                    const char *arguments, hutch_tool_options options)
{
    hutch_tool_result *result = NULL;
    const char *json = with_double_quotes(arguments);
    options.size = sizeof(options);
    hutch_workspace_call(workspace, tool, json, strlen(json), &options, &result, NULL);
    return result;
}

static const char *said_in_a_hurry(hutch_workspace *workspace, const char *tool,
                                   const char *arguments)
{
    hutch_tool_result *result =
        call_with(workspace, tool, arguments, (hutch_tool_options){ .answer_within_ms = 100 });
    const char *answer = text("%s", result->text);
    hutch_tool_result_free(result);
    return answer;
}

GUEST_TEST(slow_command_answers_with_a_pid_and_runs_on)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    const char *early = said_in_a_hurry(
        workspace, "execute_command",
        "{'command': 'until [ -e go ]; do sleep 0.02; done; cd /etc; export A=1; echo done'}");
    assert_contains(early, "for at most 5m in all");
    const char *pid = number_after(early, "[Still running with pid ");
    assert_contains(
        said_in_a_hurry(workspace, "get_process_output", text("{'pid': %s, 'timeout': 0}", pid)),
        "call again to wait longer");
    await(box, "ps -o args | grep -q '^sleep 0.02'");
    assert_contains(tool_error(workspace, "send_input", text("{'pid': %s, 'input': 'y'}", pid)),
                    "empty stdin");
    put_file(box, "go", "");
    assert_contains(output_with(workspace, pid, "'wait': true"),
                    "done\n[Exit code 0]\n[The next command starts in /etc]");
    assert_string_equal(ran(workspace, "echo $A; cd /workspace"),
                        "1\n[Exit code 0]\n[The next command starts in /workspace]");
    /* Neither a second look nor another workspace sees the shell's report, or takes it over. */
    assert_string_equal(output_with(workspace, pid, "'offset': 0"), "done\n[Exit code 0]");
    assert_string_equal(output_with(workspace_of(box), pid, ""), "done\n[Exit code 0]");
}

GUEST_TEST(slow_command_that_is_signalled_can_say_goodbye)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    put_file(box, "server",
             "trap 'sleep 0.3; echo saved; exit' TERM; : >up\nwhile :; do sleep 0.02; done\n");
    const char *pid = number_after(
        said_in_a_hurry(workspace, "execute_command", "{'command': 'sh server'}"), "pid ");
    await(box, "test -e up");
    said_about(workspace, "kill_process", pid, "'signal': 'TERM'");
    assert_contains(output_with(workspace, pid, "'offset': 0, 'wait': true"), "saved\n");
}

GUEST_TEST(waiting_for_a_start_does_not_limit_the_life_of_the_process)
{
    hutch_workspace *workspace = workspace_of(sandbox_from("{}"));
    const char *pid = started(workspace, "{'command': 'cat', 'wait_for': 'never', 'timeout': 0.1}");
    assert_contains(output_with(workspace, pid, "'timeout': 0.3"), "[Still running]");
    assert_contains(said(workspace, "execute_command",
                         "{'command': 'echo -n :; cat', 'background': true, 'timeout': 600}"),
                    "for at most 10m in all");
}

GUEST_TEST(slow_command_still_ends_at_its_timeout)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 3000}");
    hutch_workspace *workspace = workspace_of(box);
    start(box);
    const char *early = said_in_a_hurry(workspace, "execute_command",
                                        "{'command': 'setsid sleep 607 & sleep 607'}");
    assert_contains(output_with(workspace, number_after(early, "pid "), "'wait': true"),
                    "Timed out");
    assert_int_equal(process_count(box, "sleep 607"), 0);
}

static void cancel_on_output(void *cancel, __attribute__((unused)) const char *line)
{
    hutch_cancel_trigger(cancel);
}

GUEST_TEST(command_of_a_tool_leaves_nothing_after_its_end_or_a_cancel)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_workspace *workspace = workspace_of(box);
    ran(workspace, "true");
    const char *const calls[] = { "{'command': 'sleep 608 & echo up; wait'}",
                                  "{'command': 'sleep 608 & echo up; wait', 'wait_for': 'never'}" };
    for (size_t i = 0; i < 2; i++) {
        hutch_cancel *cancel = new_cancel();
        hutch_tool_options options = { .cancel = cancel,
                                       .on_progress = cancel_on_output,
                                       .user_data = cancel };
        assert_null(call_with(workspace, "execute_command", calls[i], options));
    }
    assert_int_equal(process_count(box, "sleep 608"), 0);
    assert_string_equal(said(workspace, "get_process_output", "{}"), "[No background processes]");
}
