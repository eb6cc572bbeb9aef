/* Resetting a sandbox: its files, its processes, its status and the other objects that use it. */
#include "support/sandboxes.h"

static bool can_reset(void)
{
    return engine_has("checkpoints");
}

static void remove_if_present(void *name)
{
    hutch_checkpoint_remove(NULL, name, NULL);
}

struct hook_counts {
    int starts;
    int stops;
};

static void count_start(void *counts, hutch_sandbox *box, hutch_outcome outcome)
{
    (void)box;
    (void)outcome;
    ((struct hook_counts *)counts)->starts++;
}

static void count_stop(void *counts, hutch_sandbox *box)
{
    (void)box;
    ((struct hook_counts *)counts)->stops++;
}

TEST_IF(reset_is_a_stop_to_its_hooks_and_to_other_objects, can_reset())
{
    static struct hook_counts counts;
    hutch_sandbox *box =
        sandbox_with("{'network': 'none'}", CALLBACKS(.on_start = count_start,
                                                      .on_stop = count_stop, .user_data = &counts));
    assert_fails(hutch_sandbox_reset(box, 0, NULL, &error), HUTCH_ENOT_FOUND, "does not exist");
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_PENDING);
    leave_running(box, "sleep 613");
    hutch_sandbox *other = opened(hutch_sandbox_id(box));
    output_of(other, "touch file");
    assert_fails(hutch_sandbox_reset(box, 2, NULL, &error), HUTCH_EUNSUPPORTED, "upgrade");

    assert_ok(hutch_sandbox_reset(box, 0, NULL, &error));
    assert_ok(hutch_sandbox_reset(box, 0, NULL, &error));
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_STOPPED);
    assert_false(container_runs(hutch_sandbox_container_name(box)));
    assert_int_equal(counts.stops, 1);

    /* Without a guest, the other object still has the id of the container that was replaced. */
    assert_string_equal(output_of(other, "ls -A"), "");
    assert_int_equal(process_count(box, "sleep 613"), 0);
    assert_int_equal(counts.starts, 2);

    assert_ok(hutch_sandbox_destroy(box, HUTCH_DESTROY_NOW, NULL, &error));
    assert_fails(hutch_sandbox_reset(box, 0, NULL, &error), HUTCH_EDESTROYED, "make a new one");
}

TEST_IF(reset_returns_a_fork_to_its_checkpoint_as_that_was, can_reset())
{
    hutch_sandbox *box = sandbox_from("{'network': 'none'}");
    output_of(box, "echo saved >file");
    after_test(remove_if_present, "reset");
    assert_ok(hutch_checkpoint_save_with(box, "reset", NULL, &error));

    hutch_sandbox *fork = sandbox_from("{'seedCheckpointName': 'reset'}");
    output_of(fork, "echo later >file; touch other");
    assert_ok(hutch_checkpoint_save_with(fork, "reset", NULL, &error));
    assert_ok(hutch_checkpoint_remove(NULL, "reset", &error));
    assert_ok(hutch_sandbox_reset(fork, 0, NULL, &error));
    assert_string_equal(output_of(fork, "ls -A; cat file"), "file\nsaved\n");
}

TEST_IF(reset_that_is_refused_calls_no_hook, can_reset() && engine_has("review"))
{
    static struct hook_counts counts;
    hutch_sandbox *box = sandbox_with(
        text("{'network': 'none', 'reviewVolumes': {'%s': '/workspace'}}", host_directory()),
        CALLBACKS(.on_stop = count_stop, .user_data = &counts));
    output_of(box, "touch file");
    assert_fails(hutch_sandbox_reset(box, 0, NULL, &error), HUTCH_EUNAPPLIED, "--force");
    assert_int_equal(hutch_sandbox_status(box), HUTCH_STATUS_RUNNING);
    assert_int_equal(counts.stops, 0);
    assert_ok(hutch_sandbox_reset(box, HUTCH_RESET_FORCE, NULL, &error));
    assert_string_equal(output_of(box, "ls -A"), "");
}

TEST_IF(refusal_reset_names_the_engine, !can_reset())
{
    assert_fails(hutch_sandbox_reset(sandbox_from("{}"), 0, NULL, &error), HUTCH_EUNSUPPORTED,
                 text("the %s engine cannot reset", getenv("HUTCH_ENGINE")));
}
