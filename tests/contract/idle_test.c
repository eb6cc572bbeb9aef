/* A sandbox that nobody uses stops by itself, and the next command wakes it. */
#include "support/background.h"

static hutch_sandbox *idling(const char *id, int ms)
{
    return sandbox_from(text("{'id': '%s', 'idleTimeout': %d}", id, ms));
}

static void poll_until_stopped(hutch_sandbox *box)
{
    double deadline = seconds_now() + 30;
    while (strcmp(json_string_value(json_object_get(info_of(box), "status")), "stopped") != 0)
        assert_true(seconds_now() < deadline);
}

TEST_IF(idle_stop_ignores_polls_and_spares_work, has_idle_stop())
{
    hutch_sandbox *box = idling("idle", 2000);
    assert_string_equal(output_of(box, "echo kept >file; sleep 5; echo whole"), "whole\n");
    spawn(box, "sleep 3; echo spared >>file");
    poll_until_stopped(opened("idle"));
    assert_string_equal(output_of(box, "cat file"), "kept\nspared\n");

    /* A client that restarts the sandbox by its id gives it the idle timeout again. */
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_string_equal(output_of(opened("idle"), "ls"), "file\n");
    poll_until_stopped(box);
}

TEST_IF(idle_timeout_is_the_stored_one_for_an_object_that_was_opened_earlier, has_idle_stop())
{
    hutch_sandbox *box = idling("changed", 3600000);
    start(box);
    hutch_sandbox *earlier = opened("changed");
    start(idling("changed", 500));
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    output_of(earlier, "true");
    const json_t *config = json_object_get(info_of(earlier), "config");
    assert_int_equal(json_integer_value(json_object_get(config, "idleTimeout")), 500);
    poll_until_stopped(earlier);
}

TEST_IF(idle_stop_races_with_a_command_that_runs_once, has_idle_stop())
{
    bool is_quick = engine_has("guest-is-init");
    int limit_ms = is_quick ? 40 : 500;
    int count = is_quick ? 60 : 6;
    hutch_sandbox *box = idling("racer", limit_ms);
    uint64_t seed = 1;
    const char *expected = "";
    for (int i = 0; i < count; i++) {
        assert_string_equal(output_of(box, text("echo %d >>ran; echo done", i)), "done\n");
        expected = text("%s%d\n", expected, i);
        usleep((useconds_t)(limit_ms * 1000 - 2000) + (useconds_t)(next_random(&seed) % 5000));
    }
    assert_string_equal(output_of(box, "cat ran"), expected);
}

TEST_IF(idle_stop_does_not_hand_an_ephemeral_sandbox_to_prune, has_idle_stop())
{
    hutch_sandbox *box =
        sandbox_with("{'idleTimeout': 1000}", CALLBACKS(.flags = HUTCH_SANDBOX_EPHEMERAL));
    output_of(box, "echo kept >file");
    poll_until_stopped(box);
    assert_ok(hutch_prune(NULL, NULL, NULL, NULL, &error));
    assert_string_equal(output_of(box, "cat file"), "kept\n");
}
