/* The life of a background process. */
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "support/background.h"

struct listed {
    uint64_t ids[600];
    size_t count;
    size_t running;
};

static void note(void *user_data, const hutch_process *process)
{
    struct listed *listed = user_data;
    if (listed->count < 600)
        listed->ids[listed->count] = process->id;
    listed->count++;
    listed->running += !process->result;
}

static struct listed list_of(hutch_sandbox *box)
{
    struct listed listed = { 0 };
    assert_ok(hutch_process_list(box, note, &listed, NULL, &error));
    return listed;
}

static json_t *json_of(const hutch_process *process)
{
    char *json;
    assert_ok(hutch_process_to_json(process, &json, &error));
    return parsed(json);
}

GUEST_TEST(process_has_no_result_until_it_ends_and_can_be_awaited_again)
{
    hutch_sandbox *box = sandbox_from("{'env': {'A': 'sandbox'}}");
    uint64_t id =
        spawn_with(box, COMMAND(.command = "read x; echo $x $A $B $PWD; echo bad >&2; exit 3",
                                .env = WORDS("B=call"), .cwd = "/tmp"));
    json_t *running = json_of(process_of(box, id));
    assert_field(running, "pid", text("%" PRIu64, id));
    assert_contains(json_string_value(json_object_get(running, "command")), "read x; echo");
    assert_true(json_is_true(json_object_get(running, "running")));
    assert_null(json_object_get(running, "exitCode"));
    type(box, id, "hello\n");
    for (int i = 0; i < 2; i++) {
        hutch_result *result = waited(box, id);
        assert_string_equal(out(result), "hello sandbox call /tmp\n");
        assert_string_equal(err(result), "bad\n");
        assert_int_equal(hutch_result_exit_code(result), 3);
        assert_false(hutch_result_killed(result) || hutch_result_timed_out(result));
    }
    assert_int_equal(json_integer_value(json_object_get(json_of(process_of(box, id)), "exitCode")),
                     3);

    id = spawn_with(box, COMMAND(.argv = WORDS("echo", "it's", "", "a-b")));
    assert_string_equal(process_of(box, id)->command, "echo 'it'\\''s' '' a-b");
    id = spawn(box, text(": %s", repeated('x', 200000)));
    assert_string_equal(process_of(box, id)->command, text(": %s...", repeated('x', 1019)));
    assert_true(hutch_result_success(waited(box, id)));
}

static bool spawn_and_die(void *id, __attribute__((unused)) int index)
{
    hutch_sandbox *box;
    hutch_exec_options *command =
        COMMAND(.command = "sleep 2; seq 200000; echo ok", .flags = HUTCH_EXEC_LOSSLESS);
    return hutch_sandbox_open(&box, id, NULL, NULL, NULL) == 0 &&
           hutch_process_spawn(box, command, NULL, NULL) == 0 && raise(SIGKILL) == 0;
}

GUEST_TEST(process_outlives_its_client_and_is_found_by_another)
{
    hutch_sandbox *box = sandbox_from("{}");
    start(box);
    int status;
    assert_true(waitpid(in_child(spawn_and_die, (void *)hutch_sandbox_id(box), 0), &status, 0) > 0);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    hutch_sandbox *other = opened(hutch_sandbox_id(box));
    struct listed listed = list_of(other);
    assert_int_equal(listed.count, 1);
    hutch_result *result = waited(other, listed.ids[0]);
    assert_contains(out(result), "\n200000\nok\n");
    assert_true(hutch_result_success(result));
}

GUEST_TEST(process_kill_ends_the_whole_tree_and_is_true_only_once)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t bystander = spawn(box, "exec sleep 780");
    for (int i = 0; i < 20; i++) {
        uint64_t id = spawn(box, "sleep 781");
        assert_true(killed(box, id, NULL));
        assert_false(killed(box, id, NULL));
    }
    uint64_t id = spawn(box, "sleep 781 & setsid sleep 782 & (trap '' TERM; sleep 783) & wait");
    await(box, "[ $(ps -o args | grep -c '^sleep 78[123]') = 3 ]");
    assert_true(killed(box, id, NULL));
    assert_int_equal(process_count(box, "sleep 78[123]"), 0);
    hutch_result *result = waited(box, id);
    assert_int_equal(hutch_result_exit_code(result), 137);
    assert_true(hutch_result_killed(result));
    assert_false(hutch_result_timed_out(result));
    assert_null(process_of(box, bystander)->result);

    id = spawn(box, "setsid sleep 784 & echo left");
    assert_string_equal(out(waited(box, id)), "left\n");
    await(box, "ps -o args | grep -x 'sleep 784'");
    assert_false(killed(box, id, NULL));
    assert_int_equal(process_count(box, "sleep 784"), 0);
    assert_true(hutch_result_success(waited(box, id)));
    assert_false(hutch_result_killed(waited(box, id)));
}

GUEST_TEST(process_takes_a_signal_by_name_or_number)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "trap 'echo reloaded' USR1; trap 'echo bye; exit 0' TERM; echo up; "
                             "while :; do read x; done");
    await_output(box, id, "up");
    assert_fails(hutch_process_kill(box, id, "TREM", NULL, NULL, &error), HUTCH_EINVALID, "TREM");
    assert_fails(hutch_process_kill(box, id, "65", NULL, NULL, &error), HUTCH_EINVALID, "1 to 64");
    assert_true(killed(box, id, "usr1"));
    await_output(box, id, "reloaded");
    assert_true(killed(box, id, "15"));
    assert_string_equal(out(waited(box, id)), "up\nreloaded\nbye\n");
    assert_true(hutch_result_killed(waited(box, id)));

    id = spawn(box, "trap '' HUP; echo up; read x");
    await_output(box, id, "up");
    assert_true(killed(box, id, "SIGHUP"));
    type(box, id, "\n");
    assert_false(hutch_result_killed(waited(box, id)));

    id = spawn(box, "setsid sleep 785 & wait");
    await(box, "ps -o args | grep -x 'sleep 785'");
    assert_true(killed(box, id, "HUP"));
    assert_true(hutch_result_killed(waited(box, id)));
    await(box, "! ps -o args | grep -x 'sleep 785'");
}

GUEST_TEST(process_has_a_timeout_only_if_it_asks)
{
    hutch_sandbox *box = sandbox_from("{'timeout': 100}");
    uint64_t patient = spawn(box, "sleep 0.5; echo done");
    hutch_result *result = waited(
        box, spawn_with(box, COMMAND(.command = "setsid sleep 786 & wait", .timeout_ms = 200)));
    assert_int_equal(hutch_result_exit_code(result), 124);
    assert_true(hutch_result_timed_out(result) && hutch_result_killed(result));
    assert_string_equal(out(waited(box, patient)), "done\n");
    assert_lacks(out(run(box, COMMAND(.command = "ps", .timeout_ms = 30000))), "sleep 786");
}

static void cancel_on_output(void *cancel, __attribute__((unused)) hutch_stream stream,
                             __attribute__((unused)) const void *bytes,
                             __attribute__((unused)) size_t length)
{
    hutch_cancel_trigger(cancel);
}

GUEST_TEST(process_runs_on_when_a_wait_gives_up)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "echo up; read x");
    assert_fails(hutch_process_wait(box, id, 50, NULL, NULL, &error), HUTCH_EDEADLINE,
                 "wait again");
    hutch_cancel *cancel = new_cancel();
    assert_fails(hutch_process_read(box, id,
                                    &READING(.flags = HUTCH_READ_FOLLOW, .cancel = cancel,
                                             .on_output = cancel_on_output, .user_data = cancel),
                                    NULL, &error),
                 HUTCH_ECANCELLED, "cancelled");
    assert_fails(hutch_process_wait(box, id, 0, NULL, cancel, &error), HUTCH_ECANCELLED,
                 "cancelled");
    type(box, id, "\n");
    assert_true(hutch_result_success(waited(box, id)));
}

GUEST_TEST(process_stdin_takes_writes_until_it_is_closed)
{
    enum { SIZE = 3 << 20 };
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn_with(box, COMMAND(.command = "cat", .max_retained_bytes = 2UL * SIZE));
    char *bytes = random_bytes(4, SIZE);
    assert_ok(hutch_process_write(box, id, bytes, 100, 0, NULL, &error));
    assert_ok(hutch_process_write(opened(hutch_sandbox_id(box)), id, bytes + 100, SIZE - 100, 0,
                                  NULL, &error));
    assert_ok(hutch_process_write(box, id, NULL, 0, HUTCH_WRITE_CLOSE, NULL, &error));
    size_t length;
    const char *echoed = hutch_result_output(waited(box, id), HUTCH_STDOUT, &length);
    assert_int_equal(length, SIZE);
    assert_memory_equal(echoed, bytes, SIZE);
    assert_fails(hutch_process_write(box, id, "x", 1, 0, NULL, &error), HUTCH_ECLOSED, "has ended");

    id = spawn(box, "cat; sleep 787");
    assert_ok(hutch_process_write(box, id, "x", 1, HUTCH_WRITE_CLOSE, NULL, &error));
    assert_fails(hutch_process_write(box, id, "x", 1, 0, NULL, &error), HUTCH_ECLOSED,
                 "stdin closed");
    id = spawn(box, "exec <&-; echo up; sleep 787");
    await_output(box, id, "up");
    assert_fails(hutch_process_write(box, id, "x", 1, 0, NULL, &error), HUTCH_ECLOSED,
                 "stdin closed");
    id = spawn(box, "head -c 10 >/dev/null");
    assert_fails(hutch_process_write(box, id, bytes, SIZE, 0, NULL, &error), HUTCH_ECLOSED,
                 "takes no input");
}

GUEST_TEST(process_is_released_only_after_its_end)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "read x");
    assert_fails(hutch_process_release(box, id, NULL, &error), HUTCH_EIN_USE, "kill it first");
    assert_ok(hutch_process_get(box, id, HUTCH_GET_RELEASE, NULL, NULL, &error));
    type(box, id, "\n");
    waited(box, id);
    assert_non_null(process_of(box, id)->result);
    assert_ok(hutch_process_get(box, id, HUTCH_GET_RELEASE, NULL, NULL, &error));
    assert_fails(hutch_process_get(box, id, 0, NULL, NULL, &error), HUTCH_ENOT_FOUND, "released");

    waited(box, id = spawn(box, "true"));
    assert_ok(hutch_process_release(box, id, NULL, &error));
    assert_int_equal(list_of(box).count, 0);
}

static void stop_on_output(void *id, __attribute__((unused)) hutch_stream stream, const void *bytes,
                           __attribute__((unused)) size_t length)
{
    if (*(const char *)bytes == 'u')
        assert_ok(hutch_sandbox_stop(opened(id), NULL, &error));
}

GUEST_TEST(process_ends_with_a_stop_and_its_id_is_never_reused)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "trap 'exit 5' TERM; echo up; read x");
    hutch_process *ended;
    assert_ok(hutch_process_read(box, id,
                                 &READING(.flags = HUTCH_READ_FOLLOW, .on_output = stop_on_output,
                                          .user_data = (void *)hutch_sandbox_id(box)),
                                 &ended, &error));
    assert_int_equal(hutch_result_exit_code(ended->result), 5);
    assert_true(hutch_result_killed(ended->result));
    hutch_process_free(ended);

    assert_int_equal(list_of(box).count, 0);
    assert_fails(hutch_process_wait(box, id, 0, NULL, NULL, &error), HUTCH_ENOT_FOUND,
                 "not running");
    assert_false(container_runs(hutch_sandbox_container_name(box)));
    assert_true(spawn(box, "true") > id);
    assert_fails(hutch_process_kill(box, id, NULL, NULL, NULL, &error), HUTCH_ENOT_FOUND,
                 "no process");
}

GUEST_TEST(process_that_cannot_start_is_an_error_and_is_not_listed)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(
        hutch_process_spawn(box, COMMAND(.command = "true", .cwd = "/missing"), NULL, &error),
        HUTCH_EINVALID, "/missing");
    assert_fails(
        hutch_process_spawn(box, COMMAND(.command = "cat", .stdin_data = ""), NULL, &error),
        HUTCH_EINVALID, "hutch_process_write");
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "true", .flags = HUTCH_EXEC_LOSSLESS),
                                    NULL, &error),
                 HUTCH_EINVALID, "for a spawn");
    assert_int_equal(list_of(box).count, 0);
    hutch_result *result = waited(box, spawn_with(box, COMMAND(.argv = WORDS("no-such-program"))));
    assert_int_equal(hutch_result_exit_code(result), 127);
    assert_contains(err(result), "no-such-program");
}

static bool spawn_or_cancel(void *context, int index)
{
    void **arguments = context;
    if (index == 0)
        return hutch_process_spawn(arguments[0], arguments[1], NULL, NULL) != HUTCH_ELINK_LOST;
    usleep(*(useconds_t *)arguments[2]);
    hutch_cancel_trigger(((hutch_exec_options *)arguments[1])->cancel);
    return true;
}

GUEST_TEST(process_spawn_can_be_cancelled_at_any_moment)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t bystander = spawn(box, "cat");
    const char *line = text("#%s", repeated('x', 8 << 20));
    for (useconds_t delay = 500; delay < 100000; delay += delay / 2) {
        hutch_exec_options *command =
            COMMAND(.command = line, .flags = HUTCH_EXEC_LOSSLESS, .cancel = new_cancel());
        assert_int_equal(in_threads(2, spawn_or_cancel, (void *[]){ box, command, &delay }), 2);
        assert_null(process_of(box, bystander)->result);
    }
}

static void close_stdin(void *context, __attribute__((unused)) hutch_stream stream,
                        __attribute__((unused)) const void *bytes,
                        __attribute__((unused)) size_t length)
{
    void **arguments = context;
    assert_ok(hutch_process_write(arguments[0], *(uint64_t *)arguments[1], NULL, 0,
                                  HUTCH_WRITE_CLOSE, NULL, &error));
}

GUEST_TEST(process_stdin_closes_while_another_client_feeds_it)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "echo up; cat");
    assert_true(process_of(box, id)->stdin_open);
    int idle[2];
    assert_int_equal(pipe(idle), 0);
    hutch_read_options feeding =
        READING(.flags = HUTCH_READ_FOLLOW | HUTCH_READ_STDIN_FD, .stdin_fd = idle[0],
                .timeout_ms = 20000, .on_output = close_stdin, .user_data = (void *[]){ box, &id });
    assert_ok(hutch_process_read(box, id, &feeding, NULL, &error));
    close(idle[0]);
    close(idle[1]);
}

GUEST_TEST(process_that_kills_its_parent_can_still_be_killed)
{
    hutch_sandbox *box = sandbox_from("{}");
    uint64_t id = spawn(box, "kill -KILL $PPID; setsid sleep 788 & echo up; wait");
    await_output(box, id, "up");
    assert_true(killed(box, id, NULL));
    assert_int_equal(process_count(box, "sleep 788"), 0);
}

static bool spawn_a_hundred(void *box, __attribute__((unused)) int index)
{
    int spawned = 0;
    for (int i = 0; i < 100; i++)
        spawned += hutch_process_spawn(box, COMMAND(.argv = WORDS("cat", "-")), NULL, NULL) == 0;
    return spawned == 100;
}

GUEST_TEST(process_five_hundred_run_at_once)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_int_equal(in_threads(5, spawn_a_hundred, box), 5);
    struct listed listed = list_of(box);
    assert_int_equal(listed.running, 500);
    assert_int_equal(process_count(box, "cat -"), 500);
    for (size_t i = 0; i < listed.count; i++) {
        assert_true(!i || listed.ids[i] > listed.ids[i - 1]);
        const char *word = text("%zu", i);
        assert_ok(hutch_process_write(box, listed.ids[i], word, strlen(word), HUTCH_WRITE_CLOSE,
                                      NULL, &error));
        assert_string_equal(out(waited(box, listed.ids[i])), word);
    }
}
