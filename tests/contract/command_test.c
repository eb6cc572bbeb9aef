/* What a command is given, and how its end is reported. */
#include <fcntl.h>
#include <signal.h>

#include "support/sandboxes.h"

TEST(command_keeps_streams_and_code_apart)
{
    hutch_result *result = sh(sandbox_from("{}"), "echo one; echo two >&2; sleep 0.05; exit 3");
    assert_string_equal(out(result), "one\n");
    assert_string_equal(err(result), "two\n");
    assert_int_equal(hutch_result_exit_code(result), 3);
    assert_false(hutch_result_success(result));
    assert_true(hutch_result_time_ms(result) >= 50);
}

TEST(command_own_124_and_137_set_no_flags)
{
    hutch_sandbox *box = sandbox_from("{}");
    for (int code = 124; code <= 137; code += 13) {
        hutch_result *result = sh(box, text("exit %d", code));
        assert_int_equal(hutch_result_exit_code(result), code);
        assert_false(hutch_result_timed_out(result) || hutch_result_killed(result));
        assert_false(hutch_result_oom_killed(result));
        assert_null(hutch_result_signal(result));
    }
}

/* A shell cannot tell a death by SIGSEGV from `exit 139`. */
TEST_IF(command_ended_by_a_signal_has_only_its_code, is_exec_transport())
{
    hutch_result *result = sh(sandbox_from("{}"), "kill -SEGV $$");
    assert_int_equal(hutch_result_exit_code(result), 139);
    assert_null(hutch_result_signal(result));
}

TEST_IF(command_ended_by_a_signal_names_it, has_guest())
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_result *result = sh(box, "kill -SEGV $$");
    assert_int_equal(hutch_result_exit_code(result), 139);
    assert_string_equal(hutch_result_signal(result), "SIGSEGV");
    assert_false(hutch_result_killed(result));
    assert_string_equal(hutch_result_signal(sh(box, "kill -USR1 $$")), "SIGUSR1");
    assert_string_equal(hutch_result_signal(sh(box, "kill -64 $$")), "SIG64");
}

TEST(command_argv_is_untouched_by_any_shell)
{
    hutch_result *result =
        run(sandbox_from("{}"),
            COMMAND(.argv = WORDS("printf", "[%s]", "$HOME", "a b", "", "*", "; id\n'")));
    assert_string_equal(out(result), "[$HOME][a b][][*][; id\n']");
}

TEST(command_argv_reaches_builtins)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_int_equal(hutch_result_exit_code(run(box, COMMAND(.argv = WORDS("exit", "9")))), 9);
    assert_string_equal(out(run(box, COMMAND(.argv = WORDS("command", "echo", "$0;")))), "$0;\n");
}

TEST(command_missing_is_127_and_unexecutable_is_126)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *names[] = { "no-such-program", "/no/such-program" };
    for (size_t i = 0; i < 2; i++) {
        hutch_result *result = run(box, COMMAND(.argv = WORDS(names[i])));
        assert_int_equal(hutch_result_exit_code(result), 127);
        assert_contains(err(result), names[i]);
        assert_string_equal(out(result), "");
    }
    assert_int_equal(hutch_result_exit_code(run(box, COMMAND(.argv = WORDS("/etc/passwd")))), 126);
    assert_int_equal(hutch_result_exit_code(run(box, COMMAND(.argv = WORDS("/etc")))), 126);
}

TEST_IF(command_argv_runs_with_no_shell_on_a_read_only_root, has_guest())
{
    hutch_sandbox *box =
        sandbox_from(text("{'image': '%s', 'readonlyRootfs': true}", image("shell-less")));
    assert_string_equal(out(run(box, COMMAND(.argv = WORDS("echo", "ok")))), "ok\n");
    assert_int_equal(hutch_result_exit_code(run(box, COMMAND(.argv = WORDS("missing")))), 127);
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "echo ok"), NULL, &error),
                 HUTCH_ENO_SHELL, "argv");
}

TEST(command_long_lines_run_and_leave_stdin_free)
{
    hutch_sandbox *box = sandbox_from("{}");
    const size_t lengths[] = { (128 << 10) - 1, 128 << 10, 200000, HUTCH_COMMAND_MAX };
    for (size_t i = 0; i < 4; i++) {
        const char *tail = "; echo ${#x}; cat; exit 4";
        size_t filler = lengths[i] - strlen(tail) - 2;
        hutch_result *result =
            run(box, COMMAND(.command = text("x=%s%s", repeated('a', filler), tail),
                             .stdin_data = "in", .stdin_length = 2));
        assert_string_equal(out(result), text("%zu\nin", filler));
        assert_int_equal(hutch_result_exit_code(result), 4);
    }
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = repeated(' ', HUTCH_COMMAND_MAX + 1)),
                                    NULL, &error),
                 HUTCH_ELIMIT, "16 MiB");
}

TEST(command_line_may_be_empty_or_start_with_a_dash)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_true(hutch_result_success(sh(box, "")));
    assert_string_equal(out(sh(box, "-x 2>/dev/null; echo $?")), "127\n");
}

TEST(command_environment_is_image_then_sandbox_then_call)
{
    setenv("HOST_SECRET", "leaked", 1);
    hutch_sandbox *box =
        sandbox_from("{'env': {'LAYER': 'sandbox', 'A': 'two\\nlines', 'B': 'env'},"
                     " 'execEnv': {'B': 'execEnv', 'C': 'execEnv'}}");
    const char *line = "echo \"$FROM_IMAGE $LAYER $A $B $C [$HOST_SECRET]\"";
    assert_string_equal(
        out(run(box, COMMAND(.command = line, .env = WORDS("LAYER=call", "C=a=b")))),
        "yes call two\nlines execEnv a=b []\n");
    assert_string_equal(output_of(box, line), "yes sandbox two\nlines execEnv execEnv []\n");
    assert_string_equal(output_of(opened(hutch_sandbox_id(box)), line),
                        "yes sandbox two\nlines env  []\n");
    assert_contains(output_of(box, "echo $PATH"), "/opt/x");
    unsetenv("HOST_SECRET");
}

TEST(command_cwd_starts_at_the_working_directory)
{
    hutch_sandbox *box = sandbox_from("{'workingDir': '/made/at start'}");
    assert_string_equal(output_of(box, "pwd; mkdir sub"), "/made/at start\n");
    assert_string_equal(out(run(box, COMMAND(.command = "pwd", .cwd = "sub"))),
                        "/made/at start/sub\n");
    assert_string_equal(out(run(box, COMMAND(.command = "pwd", .cwd = "/tmp"))), "/tmp\n");
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "touch /tmp/ran", .cwd = "missing"),
                                    NULL, &error),
                 HUTCH_EINVALID, "missing");
    assert_string_equal(output_of(box, "ls /tmp/ran missing 2>/dev/null; ls"), "sub\n");
}

TEST(command_user_that_does_not_exist_is_refused)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(
        hutch_sandbox_exec(box, COMMAND(.command = "id", .user = "nobody-here"), NULL, &error),
        HUTCH_EINVALID, "nobody-here");
}

TEST_IF(command_user_is_assumed, engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *as_agent = COMMAND(.user = "agent");
    as_agent->command = "echo $(id -u) $(id -G) $HOME >/dev/stdout; touch /etc/x";
    hutch_result *result = run(box, as_agent);
    assert_string_equal(out(result), "1000 1000 50 /home/agent\n");
    assert_contains(err(result), "Permission denied");
    assert_string_equal(out(run(box, COMMAND(.command = "id -u; id -g", .user = "12:34"))),
                        "12\n34\n");
    box = sandbox_from(text("{'image': '%s'}", image("user")));
    assert_string_equal(output_of(box, "touch mine && id -un"), "agent\n");
}

TEST(command_starts_with_clean_descriptors_and_signals)
{
    int leak = open("/dev/null", O_RDONLY);
    signal(SIGHUP, SIG_IGN);
    hutch_sandbox *box = sandbox_from("{}");
    start(box);
    signal(SIGHUP, SIG_DFL);
    close(leak);
    assert_string_equal(out(run(box, COMMAND(.argv = WORDS("ls", "/proc/self/fd")))),
                        "0\n1\n2\n3\n");
    const char *masks =
        out(run(box, COMMAND(.argv = WORDS("grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"))));
    assert_contains(masks, "SigBlk:\t0000000000000000\n");
    /* On the transport 'exec', busybox's sh leaves QUIT ignored, and Podman a signal of libc's own.
     */
    unsigned long long excused = is_exec_transport() ? 1U << (SIGQUIT - 1) | 1U << 31 : 0;
    assert_int_equal(strtoull(strstr(masks, "SigIgn:") + strlen("SigIgn:"), NULL, 16) & ~excused,
                     0);
}

TEST(command_that_makes_no_sense_starts_nothing)
{
    hutch_sandbox *box = sandbox_from("{}");
    const struct {
        hutch_exec_options *command;
        int code;
        const char *part;
    } cases[] = {
        { COMMAND(.cwd = "/"), HUTCH_EINVALID, "either" },
        { COMMAND(.command = "a", .argv = WORDS("b")), HUTCH_EINVALID, "either" },
        { COMMAND(.argv = WORDS("")), HUTCH_EINVALID, "no program" },
        { COMMAND(.argv = WORDS("a", repeated('b', 128 << 10))), HUTCH_ELIMIT, "argument 1" },
        { COMMAND(.command = "a", .env = WORDS("secret")), HUTCH_EINVALID, "'='" },
        { COMMAND(.command = "a", .user = "a:b:c"), HUTCH_EINVALID, "user" },
        { COMMAND(.command = "a", .stdin_length = 1), HUTCH_EINVALID, "stdin_data" },
        { COMMAND(.command = "a", .stdin_fd = 5), HUTCH_EINVALID, "HUTCH_EXEC_STDIN_FD" },
        { COMMAND(.command = "a", .flags = 1 << 30), HUTCH_EUNSUPPORTED, "upgrade" },
        { COMMAND(.command = "a", .max_retained_bytes = 1 << 30), HUTCH_ELIMIT, "256 MiB" },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_fails(hutch_sandbox_exec(box, cases[i].command, NULL, &error), cases[i].code,
                     cases[i].part);
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_PENDING);
}

TEST(command_options_of_older_and_newer_callers_work)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options older = { offsetof(hutch_exec_options, argv), 0, "echo old",
                                 WORDS("unread") };
    assert_string_equal(out(run(box, &older)), "old\n");
    struct {
        hutch_exec_options known;
        uint64_t restriction;
    } newer = { { sizeof(newer), 0, "echo new" } };
    assert_string_equal(out(run(box, &newer.known)), "new\n");
    newer.restriction = 1;
    assert_fails(hutch_sandbox_exec(box, &newer.known, NULL, &error), HUTCH_EUNSUPPORTED,
                 "upgrade");
}

static bool echo_own_number(void *box, int index)
{
    for (int round = 0; round < 20; round++) {
        hutch_result *result;
        hutch_exec_options *command = COMMAND(.command = "echo $N; cat", .stdin_data = "in",
                                              .stdin_length = 2, .env = WORDS(text("N=%d", index)));
        if (hutch_sandbox_exec(box, command, &result, &error) < 0)
            return false;
        bool own = strcmp(out(result), text("%d\nin", index)) == 0;
        hutch_result_free(result);
        if (!own)
            return false;
        renew_deadline();
    }
    return true;
}

TEST(command_in_many_threads_keeps_its_own_output_and_environment)
{
    assert_int_equal(in_threads(32, echo_own_number, sandbox_from("{}")), 32);
}
