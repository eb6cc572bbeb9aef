/* A timeout, an abort or the client's death ends a command's whole tree, and nothing else. */
#include <signal.h>
#include <sys/wait.h>

#include "support/sandboxes.h"

#define STUBBORN_TREE                                                                              \
    "sleep 771 & setsid sleep 772 & (trap '' TERM; sleep 773) & ( (setsid sleep 775 &) & ); "
#define ALL_RUNNING "[ $(ps -o args | grep -cx 'sleep 77[1235]') = 4 ]"
#define ANNOUNCED_TREE STUBBORN_TREE "until " ALL_RUNNING "; do sleep 0.01; done; echo up; wait"

static hutch_sandbox *sandbox_with_daemon(void)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "setsid sleep 990 & sleep 991 & until [ $(ps -o args | grep -cx 'sleep 99.') = "
                   "2 ]; do sleep 0.01; done");
    return box;
}

static void assert_only_daemons_left(hutch_sandbox *box)
{
    assert_int_equal(process_count(box, "sleep 77."), 0);
    assert_int_equal(process_count(box, "sleep 99."), 2);
}

TEST(tree_ends_at_the_timeout)
{
    hutch_sandbox *box = sandbox_with_daemon();
    hutch_result *result = run(box, COMMAND(.command = ANNOUNCED_TREE, .timeout_ms = 2500));
    assert_int_equal(hutch_result_exit_code(result), 124);
    assert_true(hutch_result_timed_out(result) && hutch_result_killed(result));
    assert_in_range(hutch_result_time_ms(result), 2500, 7000);
    assert_string_equal(out(result), "up\n");
    assert_only_daemons_left(box);
}

TEST(tree_timeout_defaults_to_the_sandboxs_and_can_be_lifted)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 100}");
    assert_true(hutch_result_timed_out(sh(box, "sleep 5")));
    assert_true(hutch_result_timed_out(sh(opened(hutch_sandbox_id(box)), "sleep 5")));
    assert_true(hutch_result_success(
        run(box, COMMAND(.command = "sleep 0.3", .timeout_ms = HUTCH_NO_TIMEOUT))));
    assert_true(hutch_result_success(sh(sandbox_from("{'timeout': 0}"), "sleep 0.1")));
}

static void cancel_on_output(void *cancel, __attribute__((unused)) hutch_stream stream,
                             __attribute__((unused)) const void *bytes,
                             __attribute__((unused)) size_t length)
{
    hutch_cancel_trigger(cancel);
}

TEST(tree_ends_on_abort)
{
    hutch_sandbox *box = sandbox_with_daemon();
    hutch_cancel *cancel = new_cancel();
    hutch_result *result = run(box, COMMAND(.command = ANNOUNCED_TREE, .cancel = cancel,
                                            .on_output = cancel_on_output, .user_data = cancel));
    assert_true(hutch_result_killed(result));
    assert_false(hutch_result_timed_out(result) || hutch_result_success(result));
    assert_string_equal(out(result), "up\n");
    assert_only_daemons_left(box);

    assert_fails(
        hutch_sandbox_exec(box, COMMAND(.command = "touch ran", .cancel = cancel), NULL, &error),
        HUTCH_ECANCELLED, "cancelled");
    assert_string_equal(output_of(box, "ls"), "");
}

struct abort {
    hutch_sandbox *box;
    hutch_cancel *cancel;
};

static bool run_or_abort(void *context, int index)
{
    struct abort *shared = context;
    hutch_result *result = NULL;
    const char *line = index ? "until " ALL_RUNNING "; do sleep 0.01; done" : STUBBORN_TREE "wait";
    bool right = hutch_sandbox_exec(shared->box, COMMAND(.command = line, .cancel = shared->cancel),
                                    &result, &error) == 0 &&
                 hutch_result_killed(result) == !index;
    hutch_cancel_trigger(shared->cancel);
    hutch_result_free(result);
    return right;
}

TEST(tree_ends_on_abort_from_another_thread)
{
    struct abort shared = { sandbox_with_daemon(), new_cancel() };
    assert_int_equal(in_threads(2, run_or_abort, &shared), 2);
    assert_only_daemons_left(shared.box);
}

static bool run_tree_by_id(void *id, __attribute__((unused)) int index)
{
    hutch_sandbox *box;
    return hutch_sandbox_open(&box, id, NULL, NULL, &error) == 0 &&
           hutch_sandbox_exec(box, COMMAND(.command = STUBBORN_TREE "wait"), NULL, &error) == 0;
}

TEST(tree_ends_when_its_client_is_killed_but_not_while_it_is_suspended)
{
    hutch_sandbox *box = sandbox_with_daemon();
    pid_t client = in_child(run_tree_by_id, (void *)hutch_sandbox_id(box), 0);
    await(box, ALL_RUNNING);
    kill(client, SIGSTOP);
    output_of(box, "sleep 0.3; " ALL_RUNNING);
    kill(client, SIGKILL);
    waitpid(client, NULL, 0);
    await(box, "! ps -o args | grep -x 'sleep 77.'");
    assert_only_daemons_left(box);
}

static void check_kill_gives_no_escape(hutch_sandbox *box, const char *arguments)
{
    start(box);
    double began = seconds_now();
    hutch_result *result = NULL;
    const char *line = text("kill %s; setsid sleep 776 & sleep 774", arguments);
    int code = hutch_sandbox_exec(box, COMMAND(.command = line, .timeout_ms = 1000), &result, NULL);
    bool timed_out = result && hutch_result_timed_out(result);
    hutch_result_free(result);
    /* Where the guest can be stopped, the engine has to stop the container. */
    int most_ms = engine_has("guest-is-init") ? 6000 : 20000;
    assert_in_range((seconds_now() - began) * 1000, 0, most_ms);
    assert_true(timed_out || (code < 0 && !engine_has("guest-is-init")));
    assert_int_equal(process_count(box, "sleep 77."), 0);
}

TEST(tree_cannot_escape_by_signalling_its_keepers)
{
    hutch_sandbox *box = sandbox_from("{}");
    const char *signals[] = { "-STOP $PPID", "-KILL $PPID", "-STOP -1", "-KILL -1" };
    for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
        check_kill_gives_no_escape(box, signals[i]);
}

TEST_IF(tree_cannot_escape_by_signalling_init, engine_has("guest-is-init"))
{
    check_kill_gives_no_escape(sandbox_from("{}"), "-TERM 1");
}

TEST(tree_that_keeps_forking_or_printing_still_ends)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 300}");
    assert_true(hutch_result_timed_out(sh(box, "while :; do setsid sleep 777 & done")));
    assert_true(hutch_result_timed_out(sh(box, "hop() { (hop &); exit; }; (hop); sleep 777")));
    assert_true(hutch_result_timed_out(sh(box, "yes & yes >&2")));
    assert_int_equal(process_count(box, "sleep 777|yes|.*[(]hop.*"), 0);
}

TEST(tree_frees_its_port_at_the_timeout)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 2000}");
    for (int round = 0; round < 2; round++) {
        hutch_result *result =
            sh(box, "echo page >index.html; httpd -f -p 127.0.0.1:8123 & "
                    "until wget -qO- http://127.0.0.1:8123; do :; done 2>&-; wait");
        assert_true(hutch_result_timed_out(result));
        assert_string_equal(out(result), "page\n");
        assert_string_equal(err(result), "");
    }
}

TEST(tree_left_by_a_finished_command_lives_on)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 800}");
    assert_string_equal(out(sh(box, "sleep 30 & echo ok")), "ok\n");
    assert_contains(
        output_of(box, "(while :; do echo log; echo >>beats; sleep 0.1; done) & echo ok"), "ok\n");
    output_of(box, "(sleep 0.1; head -c 5000000 /dev/zero && touch drained) &");
    sleep(1);
    assert_int_equal(process_count(box, "sleep 30"), 1);
    output_of(box, "rm beats");
    await(box, "[ -e beats ] && [ -e drained ]");
}

TEST(tree_server_is_reachable_from_the_next_command)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "echo page >index.html; httpd -p 127.0.0.1:8124");
    assert_string_equal(output_of(box, "wget -qO- http://127.0.0.1:8124"), "page\n");
}

TEST(tree_orphans_are_reaped)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "for i in $(seq 20); do (sleep 0.05 &); done");
    await(box, "! ps -o stat,args | grep -E '^Z|sleep 0[.]05'");
}
