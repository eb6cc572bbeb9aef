/* Engines and links that fail. */
#include <sys/socket.h>
#include <sys/stat.h>

#include "support/sandboxes.h"

static void cut_every_socket(__attribute__((unused)) void *user_data,
                             __attribute__((unused)) hutch_stream stream,
                             __attribute__((unused)) const void *bytes,
                             __attribute__((unused)) size_t length)
{
    struct stat status;
    for (int fd = 3; fd < 256; fd++)
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            shutdown(fd, SHUT_RDWR);
}

TEST(fault_cut_link_is_an_error_and_the_command_is_not_repeated)
{
    hutch_sandbox *box = sandbox_from("{}");
    hutch_exec_options *command = COMMAND(.command = "echo ran >>runs; echo up; sleep 5; exit 7",
                                          .on_output = cut_every_socket);
    assert_fails(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_ELINK_LOST, "unknown");
    assert_string_equal(output_of(box, "cat runs"), "ran\n");
    await(box, "! ps -o args | grep -x 'sleep 5'");
}

static void kill_container(void *name, __attribute__((unused)) hutch_stream stream,
                           __attribute__((unused)) const void *bytes,
                           __attribute__((unused)) size_t length)
{
    rig(text("kill_container %s", (char *)name));
}

TEST(fault_container_killed_during_a_command_is_never_exit_0)
{
    hutch_sandbox *box = sandbox_from("{'id': 'killed'}");
    hutch_exec_options *command = COMMAND(.command = "echo ran >>runs; echo up; sleep 20",
                                          .on_output = kill_container, .user_data = "killed");
    assert_fails(hutch_sandbox_exec(box, command, NULL, &error), HUTCH_ELINK_LOST, "unknown");
    assert_string_equal(output_of(box, "cat runs"), "ran\n");
}

TEST(fault_container_killed_or_deleted_between_commands_comes_back)
{
    hutch_sandbox *box = sandbox_from("{'id': 'victim'}");
    output_of(box, "touch old");
    rig("kill_container victim");
    assert_string_equal(output_of(box, "ls"), "old\n");
    rig("remove victim");
    assert_string_equal(output_of(box, "ls; echo ok"), "ok\n");
    rig("remove victim");
    assert_int_equal(start(box), HUTCH_CREATED);
    rig("remove victim");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_ok(hutch_sandbox_destroy(box, 0, NULL, &error));
}

static void mend_inspect(__attribute__((unused)) void *unused)
{
    rig("mend_inspect");
}

TEST(fault_failed_inspect_is_never_read_as_absent)
{
    hutch_sandbox *box = sandbox_from("{'id': 'unseen'}");
    after_test(mend_inspect, NULL);
    rig("break_inspect");
    hutch_sandbox *other;
    assert_true(hutch_sandbox_start(box, NULL, NULL, NULL) < 0);
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_ERROR);
    assert_true(hutch_sandbox_destroy(box, 0, NULL, NULL) < 0);
    int code = hutch_sandbox_open(&other, "unseen", NULL, NULL, NULL);
    assert_true(code < 0 && code != HUTCH_ENOT_FOUND);
    rig("mend_inspect");
    assert_false(container_exists("unseen"));
    assert_int_equal(start(box), HUTCH_CREATED);
}

static void unset_timeout(__attribute__((unused)) void *unused)
{
    unsetenv("HUTCH_ENGINE_TIMEOUT");
}

TEST(fault_silent_engine_is_named_within_the_deadline)
{
    hutch_sandbox *box = sandbox_from(rig("hanging_options"));
    start(sandbox_from("{}")); /* so that the image is there */
    after_test(unset_timeout, NULL);
    setenv("HUTCH_ENGINE_TIMEOUT", "500ms", 1);
    double began = seconds_now();
    assert_int_equal(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EDEADLINE);
    assert_true(seconds_now() - began < 5);
    assert_contains(hutch_error_message(error), "hanging ");
    assert_contains(hutch_error_message(error), "did not answer within 500ms");
    assert_false(container_exists(hutch_sandbox_container_name(box)));
}

struct hung_start {
    hutch_sandbox *box;
    hutch_cancel *cancel;
};

static bool start_or_cancel(void *context, int index)
{
    struct hung_start *hung = context;
    if (index == 0)
        return hutch_sandbox_start(hung->box, NULL, hung->cancel, &error) == HUTCH_ECANCELLED;
    while (hutch_sandbox_status(hung->box) == HUTCH_STATUS_PENDING)
        usleep(1000);
    usleep(200000);
    hutch_cancel_trigger(hung->cancel);
    return true;
}

TEST(fault_start_on_a_silent_engine_can_be_cancelled)
{
    struct hung_start hung = { sandbox_from(rig("hanging_options")), new_cancel() };
    assert_int_equal(in_threads(2, start_or_cancel, &hung), 2);
    assert_false(container_exists(hutch_sandbox_container_name(hung.box)));
}
