/* Starting, stopping and destroying, alone and in races. */
#include <signal.h>
#include <sys/wait.h>

#include "support/sandboxes.h"

static void stop(hutch_sandbox *box)
{
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
}

static void destroy(hutch_sandbox *box)
{
    assert_ok(hutch_sandbox_destroy(box, 0, NULL, &error));
}

TEST(lifecycle_start_creates_then_reuses)
{
    hutch_sandbox *first = sandbox_from("{'id': 'reused'}");
    assert_int_equal(hutch_sandbox_status(first), HUTCH_STATUS_PENDING);
    assert_false(container_exists("reused"));
    assert_int_equal(start(first), HUTCH_CREATED);
    assert_int_equal(hutch_sandbox_status(first), HUTCH_STATUS_RUNNING);
    assert_int_equal(start(first), HUTCH_CONNECTED);
    leave_running(first, "sleep 990");

    hutch_sandbox *second = sandbox_from("{'id': 'reused', 'timeout': 9000}");
    assert_int_equal(start(second), HUTCH_CONNECTED);
    assert_int_equal(process_count(second, "sleep 990"), 1);
}

TEST(lifecycle_restart_keeps_files_and_ends_processes)
{
    hutch_sandbox *box = sandbox_from("{'id': 'restarted'}");
    output_of(box, "echo a >kept; echo b >/tmp/kept; rm /etc/profile; sleep 990 &");
    stop(box);
    stop(box);
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_STOPPED);
    assert_true(container_exists("restarted") && !container_runs("restarted"));
    assert_int_equal(start(sandbox_from("{'id': 'restarted'}")), HUTCH_CONNECTED);
    assert_string_equal(out(sh(box, "cat kept /tmp/kept; ls /etc/profile")),
                        engine_has("keeps-only-workdir") ? "a\n/etc/profile\n" : "a\nb\n");
    assert_int_equal(process_count(box, "sleep 990"), 0);
}

TEST_IF(lifecycle_working_directory_that_is_a_mount_cannot_be_removed,
        engine_has("keeps-only-workdir"))
{
    assert_contains(err(sh(sandbox_from("{}"), "cd /; rmdir workspace")), "busy");
}

TEST_IF(lifecycle_spoiled_working_directory_does_not_lock_the_files_away,
        !engine_has("keeps-only-workdir"))
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "cd /; rmdir workspace; echo mine >workspace");
    /* Other engines check the directory themselves when they start a container. */
    if (engine_has("guest-is-init"))
        stop(box);
    assert_string_equal(out(run(box, COMMAND(.command = "cat workspace", .cwd = "/"))), "mine\n");
}

TEST(lifecycle_stop_sends_term_then_kills)
{
    hutch_sandbox *box = sandbox_from("{}");
    output_of(box, "(trap 'echo saved >term; exit' TERM; touch a; while :; do sleep 0.05; done) & "
                   "(trap '' TERM; touch b; exec sleep 990) &");
    await(box, "[ -e a ] && [ -e b ]");
    double began = seconds_now();
    stop(box);
    assert_true(seconds_now() - began < 5);
    assert_string_equal(output_of(box, "cat term"), "saved\n");
    assert_int_equal(process_count(box, "sleep 990"), 0);
}

static void stop_on_output(void *box, __attribute__((unused)) hutch_stream stream,
                           __attribute__((unused)) const void *bytes,
                           __attribute__((unused)) size_t length)
{
    hutch_sandbox_stop(box, NULL, NULL);
}

TEST(lifecycle_stop_ends_a_running_command_as_killed)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_result *result = run(box, COMMAND(.command = "echo up; exec sleep 990",
                                            .on_output = stop_on_output, .user_data = box));
    assert_int_equal(hutch_result_exit_code(result), 143);
    assert_true(hutch_result_killed(result));
    assert_true(hutch_result_stopped(result));

    result =
        run(box, COMMAND(.command = "trap 'exit 0' TERM; echo up; while :; do sleep 0.05; done",
                         .on_output = stop_on_output, .user_data = box));
    assert_false(hutch_result_success(result));
    assert_int_equal(hutch_result_exit_code(result), 143);
    assert_true(hutch_result_stopped(result));
}

TEST(lifecycle_destroy_is_final_for_the_object)
{
    hutch_sandbox *box = sandbox_from("{'id': 'destroyed'}");
    output_of(box, "touch old");
    destroy(box);
    destroy(box);
    stop(box);
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_DESTROYED);
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "true"), NULL, &error),
                 HUTCH_EDESTROYED, "destroyed");
    assert_false(container_exists("destroyed"));
    assert_string_equal(output_of(sandbox_from("{'id': 'destroyed'}"), "ls"), "");
}

TEST(lifecycle_stop_and_destroy_work_without_a_start)
{
    hutch_sandbox *box = sandbox_from("{'id': 'unstarted'}");
    stop(box);
    destroy(box);
    assert_false(container_exists("unstarted"));
}

TEST(lifecycle_delete_on_destroy_belongs_to_the_object)
{
    hutch_sandbox *box = sandbox_from("{'id': 'kept', 'deleteOnDestroy': false}");
    start(box);
    destroy(box);
    assert_true(container_exists("kept") && !container_runs("kept"));
    destroy(opened("kept"));
    assert_false(container_exists("kept"));
}

TEST(lifecycle_death_before_ready_is_reported_and_cleaned_up)
{
    const char *dies = "'command': ['sh', '-c', 'echo last $((6*7)) >&2; exit 3']";
    hutch_sandbox *box = sandbox_from(text("{'id': 'dies', %s}", dies));
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EENGINE_FAILED, "last 42");
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_ERROR);
    assert_false(container_exists("dies"));

    box = sandbox_from(text("{'id': 'dies', 'deleteOnDestroy': false, %s}", dies));
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EENGINE_FAILED, "last 42");
    assert_true(container_exists("dies"));
}

TEST(lifecycle_command_goes_to_the_images_entrypoint)
{
    hutch_sandbox *box = sandbox_from(text("{'image': '%s'}", image("entrypoint")));
    await(box, "[ \"$(cat /tmp/entered)\" = 'sleep infinity' ]");
    box = sandbox_from(text("{'image': '%s', 'command': ['sleep', '990']}", image("entrypoint")));
    await(box, "[ \"$(cat /tmp/entered)\" = 'sleep 990' ]");
}

TEST(lifecycle_sandbox_stops_with_its_main_process)
{
    hutch_sandbox *box = sandbox_from(
        "{'id': 'ends', 'command': ['sh', '-c', 'until rm /tmp/end; do sleep 0.02; done']}");
    output_of(box, "(sleep 0.1; touch /tmp/end) &");
    while (container_runs("ends"))
        usleep(20000);
    assert_string_equal(output_of(box, "echo again"), "again\n");
}

static bool start_and_mark(void *box, int index)
{
    hutch_outcome outcome;
    return hutch_sandbox_start(box, &outcome, NULL, &error) == 0 &&
           hutch_sandbox_exec(
               box, COMMAND(.command = text("touch %d; echo %d >>outcomes", index, outcome)), NULL,
               &error) == 0;
}

TEST(lifecycle_eight_processes_start_one_container)
{
    hutch_sandbox *box = sandbox_from("{'id': 'raced'}");
    assert_int_equal(in_processes(8, start_and_mark, box), 8);
    assert_string_equal(output_of(box, "echo *; sort outcomes | xargs"),
                        "0 1 2 3 4 5 6 7 outcomes\n1 2 2 2 2 2 2 2\n");
    assert_string_equal(rig("names | grep raced"), "raced\n");
}

TEST(lifecycle_eight_threads_start_one_container)
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_int_equal(in_threads(8, start_and_mark, box), 8);
    assert_string_equal(output_of(box, "sort outcomes | xargs"), "1 2 2 2 2 2 2 2\n");
}

static bool churn(void *config, int index)
{
    uint64_t seed = (uint64_t)index;
    for (int step = 0; step < 8; step++) {
        hutch_sandbox *box = NULL;
        uint64_t action = next_random(&seed) % 4;
        int code = hutch_sandbox_new(&box, config, NULL, &error);
        if (code == 0 && action < 2)
            code = hutch_sandbox_start(box, NULL, NULL, &error);
        else if (code == 0)
            code = action == 2 ? hutch_sandbox_stop(box, NULL, &error)
                               : hutch_sandbox_destroy(box, 0, NULL, &error);
        hutch_sandbox_free(box);
        if (code < 0)
            return false;
        renew_deadline();
    }
    return true;
}

TEST(lifecycle_racing_starts_stops_and_destroys_all_succeed)
{
    hutch_config *config = sandbox_config("{'id': 'churned'}");
    hutch_sandbox *box = sandbox_from("{'id': 'churned'}");
    assert_int_equal(in_processes(4, churn, config), 4);
    assert_int_equal(in_threads(4, churn, config), 4);
    assert_string_equal(output_of(box, "echo ok"), "ok\n");
}

static bool start_and_wait(void *box, __attribute__((unused)) int index)
{
    return hutch_sandbox_exec(box, COMMAND(.command = "touch up; sleep 990"), NULL, &error) == 0;
}

TEST(lifecycle_ephemeral_sandbox_stops_when_its_owner_dies)
{
    hutch_sandbox *box =
        sandbox_with("{'id': 'owned'}", CALLBACKS(.flags = HUTCH_SANDBOX_EPHEMERAL));
    pid_t owner = in_child(start_and_wait, box, 0);
    while (!container_runs("owned"))
        usleep(10000);
    await(opened("owned"), "[ -e up ]");
    kill(owner, SIGKILL);
    waitpid(owner, NULL, 0);
    while (container_runs("owned"))
        usleep(10000);
    assert_true(json_is_true(json_object_get(info_of(opened("owned")), "ephemeral")));
}

TEST(lifecycle_ephemeral_sandbox_that_was_made_permanent_outlasts_its_owner)
{
    hutch_sandbox *owner =
        sandbox_with("{'id': 'adopted'}", CALLBACKS(.flags = HUTCH_SANDBOX_EPHEMERAL));
    output_of(owner, "echo work >file");
    assert_int_equal(start(sandbox_from("{'id': 'adopted'}")), HUTCH_CONNECTED);
    assert_true(json_is_false(json_object_get(info_of(owner), "ephemeral")));
    assert_ok(hutch_sandbox_destroy(owner, HUTCH_DESTROY_IF_EPHEMERAL, NULL, &error));
    assert_int_equal(hutch_sandbox_status(owner), HUTCH_STATUS_RUNNING);
    assert_string_equal(output_of(owner, "cat file"), "work\n");
}

TEST(lifecycle_sandbox_outlives_the_process_that_started_it)
{
    assert_int_equal(in_processes(1, start_and_mark, sandbox_from("{'id': 'outlives'}")), 1);
    assert_true(container_runs("outlives"));
}

static void note(void *log, hutch_sandbox *box, const char *event)
{
    hutch_result *result = NULL;
    hutch_sandbox_exec(box, COMMAND(.argv = WORDS("echo", "-n", event)), &result, NULL);
    strncat(log, result ? out(result) : "failed ", 16);
    hutch_result_free(result);
}

static void note_start(void *log, hutch_sandbox *box, hutch_outcome outcome)
{
    note(log, box, outcome == HUTCH_CREATED ? "created " : "connected ");
}

static void note_stop(void *log, hutch_sandbox *box)
{
    note(log, box, "stop ");
}

static void note_destroy(void *log, hutch_sandbox *box)
{
    note(log, box, "destroy ");
}

TEST(lifecycle_hooks_run_once_and_can_run_commands)
{
    char *log = repeated(0, 512);
    hutch_sandbox *box =
        sandbox_with("{}", CALLBACKS(.user_data = log, .on_start = note_start, .on_stop = note_stop,
                                     .on_destroy = note_destroy));
    start(box);
    start(box);
    stop(box);
    stop(box);
    output_of(box, "true");
    destroy(box);
    destroy(box);
    assert_string_equal(log, "created stop connected destroy ");
}
