#include "support/background.h"

GUEST_TEST(terminal_controls_the_command_and_carries_both_streams)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_result *result = run(
        box,
        COMMAND(.command = "stty size; echo ${TERM%-256color} >&2; echo tty >/dev/tty; cat; exit 4",
                .terminal = new_terminal(31, 101)));
    assert_string_equal(out(result), "31 101\r\nxterm\r\ntty\r\n");
    assert_string_equal(err(result), "");
    assert_int_equal(hutch_result_exit_code(result), 4);
    result = run(box, COMMAND(.command = "echo $TERM; wc -c >n", .env = WORDS("TERM=dumb"),
                              .stdin_data = "a\nbc", .stdin_length = 4,
                              .terminal = new_terminal(24, 80)));
    assert_contains(out(result), "dumb");
    assert_string_equal(output_of(box, "cat n"), "4\n");
    hutch_terminal *none;
    assert_fails(hutch_terminal_new(&none, 0, 80, &error), HUTCH_EINVALID, "1 to 65535");
    assert_false(hutch_terminal_resize(new_terminal(1, 1), 24, 65536));
}

TEST_IF(terminal_belongs_to_the_commands_user, has_guest() && engine_has("many-users"))
{
    hutch_result *result =
        run(sandbox_from("{}"), COMMAND(.command = "echo mine >$(tty)", .user = "agent",
                                        .terminal = new_terminal(24, 80)));
    assert_string_equal(out(result), "mine\r\n");
}

GUEST_TEST(terminal_keeps_a_missing_program_on_stderr)
{
    for (int i = 0; i < 2; i++) {
        hutch_sandbox *box =
            sandbox_from(text("{'image': '%s'}", image(i ? "shell-less" : "busybox")));
        hutch_exec_options *command =
            COMMAND(.argv = WORDS("no-such-program"), .terminal = new_terminal(24, 80));
        hutch_result *results[] = { run(box, command), waited(box, spawn_with(box, command)) };
        for (int k = 0; k < 2; k++) {
            assert_int_equal(hutch_result_exit_code(results[k]), 127);
            assert_contains(err(results[k]), "no-such-program");
            assert_string_equal(out(results[k]), "");
        }
    }
}

GUEST_TEST(terminal_loses_no_output_at_the_end)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *command =
        COMMAND(.command = "head -c 100000 /dev/zero", .terminal = new_terminal(24, 80));
    for (int i = 0; i < 60; i++) {
        size_t length;
        hutch_result_output(i % 2 ? run(box, command) : waited(box, spawn_with(box, command)),
                            HUTCH_STDOUT, &length);
        assert_int_equal(length, 100000);
    }
    command->command = "exec <&- >&- 2>&-; sleep 0.1; echo back >/dev/tty";
    assert_string_equal(out(run(box, command)), "back\r\n");
}

static void widen(void *terminal, __attribute__((unused)) hutch_stream stream,
                  __attribute__((unused)) const void *bytes, __attribute__((unused)) size_t length)
{
    hutch_terminal_resize(terminal, 50, 132);
}

#define REPORTS_SIZE "trap 'stty size; exit' WINCH; echo up; while :; do sleep 0.02; done"

GUEST_TEST(terminal_follows_a_resize)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_terminal *terminal = new_terminal(24, 80);
    hutch_exec_options *command =
        COMMAND(.command = REPORTS_SIZE, .terminal = terminal, .timeout_ms = 20000,
                .on_output = widen, .user_data = terminal);
    assert_string_equal(out(run(box, command)), "up\r\n50 132\r\n");

    command->on_output = NULL;
    uint64_t id = spawn_with(box, command);
    await_output(box, id, "up");
    assert_true(process_of(box, id)->has_terminal);
    assert_ok(hutch_process_resize(box, id, 10, 20, NULL, &error));
    assert_string_equal(out(waited(box, id)), "up\r\n10 20\r\n");

    await_output(box, id = spawn_with(box, command), "up");
    assert_string_equal(
        read_of(box, id, READING(.flags = HUTCH_READ_FOLLOW, .terminal = new_terminal(7, 9)))
            .text[HUTCH_STDOUT],
        "up\r\n7 9\r\n");
    assert_fails(hutch_process_resize(box, spawn(box, "cat"), 10, 20, NULL, &error), HUTCH_EINVALID,
                 "no terminal");
}

GUEST_TEST(terminal_turns_keys_into_signals_and_an_end_of_file)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id =
        spawn_with(box, COMMAND(.argv = WORDS("sleep", "790"), .terminal = new_terminal(24, 80)));
    type(box, id, "\3");
    assert_string_equal(hutch_result_signal(waited(box, id)), "SIGINT");
    id = spawn_with(box, COMMAND(.command = "wc -c", .terminal = new_terminal(24, 80)));
    type(box, id, "abc");
    assert_ok(hutch_process_write(box, id, NULL, 0, HUTCH_WRITE_CLOSE, NULL, &error));
    assert_string_equal(out(waited(box, id)), "abc3\r\n");
}

GUEST_TEST(terminal_end_of_input_reaches_every_reader)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *command =
        COMMAND(.command = "cat; cat; sh", .terminal = new_terminal(24, 80), .timeout_ms = 20000);
    assert_true(hutch_result_success(run(box, command)));
    command->command = "sh";
    command->stdin_data = "echo $LANG\n";
    command->stdin_length = strlen(command->stdin_data);
    hutch_result *result = run(box, command);
    assert_contains(out(result), "C.UTF-8");
    assert_true(hutch_result_success(result));
}

GUEST_TEST(terminal_has_a_timeout_only_if_it_asks)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 100}");
    hutch_exec_options *command = COMMAND(.command = "sleep 0.4", .terminal = new_terminal(24, 80));
    assert_true(hutch_result_success(run(box, command)));
    command->command = "trap '' HUP; setsid sleep 791 & wait";
    command->timeout_ms = 200;
    assert_true(hutch_result_timed_out(run(box, command)));
    assert_lacks(out(run(box, COMMAND(.command = "ps", .timeout_ms = 30000))), "sleep 791");
}
