/* Checkpoints: saving a sandbox, starting forks from it, and listing and removing checkpoints. */
#include "support/sandboxes.h"

static bool has_checkpoints(void)
{
    return engine_has("checkpoints");
}

/* Tests share a state directory, so each removes the checkpoints that it saved. */
static void remove_if_present(void *name)
{
    hutch_checkpoint_remove(NULL, name, NULL);
}

static void describe(void *list, const hutch_checkpoint *checkpoint)
{
    json_array_append_new(list, json_pack("{ss ss ss sI ss*}", "name", checkpoint->name, "image",
                                          checkpoint->image, "createdAt", checkpoint->created_at,
                                          "size", (json_int_t)checkpoint->size_bytes, "error",
                                          checkpoint->error));
}

/* Returns what the save reported. */
static json_t *save(hutch_sandbox *box, const char *name)
{
    json_t *reported = parsed(strdup("[]"));
    after_test(remove_if_present, text("%s", name));
    assert_ok(hutch_checkpoint_save(box, name, describe, reported, NULL, &error));
    assert_int_equal(json_array_size(reported), 1);
    return json_array_get(reported, 0);
}

static json_t *listed_checkpoints(void)
{
    json_t *list = parsed(strdup("[]"));
    assert_ok(hutch_checkpoint_list(NULL, describe, list, &error));
    return list;
}

/* A sandbox without a network starts faster, and its forks inherit that. */
static hutch_sandbox *parent_with(const char *line)
{
    hutch_sandbox *box = sandbox_from("{'network': 'none'}");
    output_of(box, line);
    return box;
}

static hutch_sandbox *fork_of(const char *name)
{
    return sandbox_from(text("{'seedCheckpointName': '%s'}", name));
}

static json_t *config_of(hutch_sandbox *box)
{
    return json_object_get(info_of(box), "config");
}

TEST_IF(checkpoint_of_a_running_sandbox_leaves_it_running, has_checkpoints())
{
    hutch_sandbox *box = parent_with("echo saved >file; rm /bin/wc");
    leave_running(box, "sleep 612");
    save(box, "running");
    assert_int_equal(process_count(box, "sleep 612"), 1);
    output_of(box, "echo later >file");

    hutch_sandbox *fork = fork_of("running");
    assert_string_equal(output_of(fork, "cat file; test ! -e /bin/wc"), "saved\n");
    assert_int_equal(process_count(fork, "sleep 612"), 0);
}

TEST_IF(checkpoint_of_a_stopped_sandbox_leaves_it_stopped, has_checkpoints())
{
    hutch_sandbox *box = parent_with("echo saved >file");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    save(box, "stopped");
    assert_field(info_of(box), "status", "stopped");
    assert_string_equal(output_of(fork_of("stopped"), "cat file"), "saved\n");
}

TEST_IF(checkpoint_forks_do_not_see_each_other, has_checkpoints())
{
    hutch_sandbox *box = parent_with("echo base >shared; touch kept");
    save(box, "base");
    hutch_sandbox *first = fork_of("base");
    hutch_sandbox *second = fork_of("base");
    output_of(first, "echo first >>shared; rm kept");
    output_of(second, "echo second >>shared; touch own");

    const char *view = "echo * $(cat shared)";
    assert_string_equal(output_of(first, view), "shared base first\n");
    assert_string_equal(output_of(second, view), "kept own shared base second\n");
    assert_string_equal(output_of(box, view), "kept shared base\n");
    assert_string_equal(output_of(fork_of("base"), view), "kept shared base\n");
}

TEST_IF(checkpoint_passes_on_restrictions_and_no_grant, has_checkpoints())
{
    hutch_sandbox *box =
        sandbox_from("{'network': 'none', 'workingDir': '/app', 'env': {'TOKEN': 'secret'}}");
    start(box);
    save(box, "restricted");

    hutch_sandbox *fork = fork_of("restricted");
    assert_string_equal(output_of(fork, "echo $PWD [$TOKEN]; test ! -e /sys/class/net/eth0"),
                        "/app []\n");
    assert_field(config_of(fork), "network", "none");
    hutch_sandbox *own_choice =
        sandbox_from("{'seedCheckpointName': 'restricted', 'workingDir': '/other'}");
    assert_string_equal(output_of(own_choice, "pwd"), "/other\n");
}

TEST_IF(checkpoint_supplies_the_image_and_refuses_a_different_one, has_checkpoints())
{
    save(parent_with("true"), "imaged");
    /* The default image counts as no choice, so nothing is fetched for it. */
    hutch_sandbox *fork = sandbox_from("{'seedCheckpointName': 'imaged', 'image': 'node:22-slim'}");
    assert_int_equal(start(fork), HUTCH_CREATED);
    assert_field(config_of(opened(hutch_sandbox_id(fork))), "image", image("busybox"));

    hutch_sandbox *different =
        sandbox_from(text("{'seedCheckpointName': 'imaged', 'image': '%s'}", image("shell-less")));
    assert_fails(hutch_sandbox_prefetch(different, NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "has the image");
    assert_fails(hutch_sandbox_start(different, NULL, NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "has the image");
}

TEST_IF(checkpoint_name_is_tried_before_the_seed, has_checkpoints())
{
    save(parent_with("echo seed >file"), "seed");
    const char *options = "{'checkpointName': 'own', 'seedCheckpointName': 'seed'}";
    hutch_sandbox *box = sandbox_from(options);
    assert_string_equal(output_of(box, "cat file; echo own >file"), "seed\n");

    after_test(remove_if_present, text("own"));
    assert_ok(hutch_checkpoint_save(box, NULL, NULL, NULL, NULL, &error));
    assert_string_equal(output_of(sandbox_from(options), "cat file"), "own\n");
}

TEST_IF(checkpoint_can_be_replaced_and_removed_under_its_forks, has_checkpoints())
{
    hutch_sandbox *box = parent_with("echo old >file");
    save(box, "reused");
    hutch_sandbox *old_fork = fork_of("reused");
    start(old_fork);
    output_of(box, "echo new >file");
    save(box, "reused");
    assert_int_equal(json_array_size(listed_checkpoints()), 1);
    hutch_sandbox *new_fork = fork_of("reused");
    start(new_fork);

    assert_ok(hutch_checkpoint_remove(NULL, "reused", &error));
    assert_int_equal(json_array_size(listed_checkpoints()), 0);
    assert_ok(hutch_sandbox_stop(old_fork, NULL, &error));
    assert_string_equal(output_of(old_fork, "cat file"), "old\n");
    assert_string_equal(output_of(new_fork, "cat file"), "new\n");
}

TEST_IF(checkpoint_list_has_the_oldest_first, has_checkpoints())
{
    hutch_sandbox *box = parent_with("head -c 300000 /dev/urandom >file");
    const char *const names[] = { "zebra", "a/../path", "middle" };
    json_t *reported[3];
    for (size_t i = 0; i < 3; i++)
        reported[i] = save(box, names[i]);

    json_t *list = listed_checkpoints();
    assert_int_equal(json_array_size(list), 3);
    for (size_t i = 0; i < 3; i++) {
        json_t *checkpoint = json_array_get(list, i);
        assert_field(checkpoint, "name", names[i]);
        assert_field(checkpoint, "image", image("busybox"));
        assert_true(json_integer_value(json_object_get(checkpoint, "size")) >= 300000);
        assert_null(json_object_get(checkpoint, "error"));
        assert_true(json_equal(checkpoint, reported[i]));
    }
}

static void check_is_missing(int code)
{
    assert_int_equal(code, HUTCH_ENOT_FOUND);
    assert_int_equal(hutch_error_reason(error), HUTCH_REASON_NO_SUCH_CHECKPOINT);
    assert_fails(code, HUTCH_ENOT_FOUND, "no checkpoint 'missing'");
}

TEST_IF(checkpoint_that_is_missing_is_an_error_unless_it_is_optional, has_checkpoints())
{
    check_is_missing(hutch_checkpoint_remove(NULL, "missing", &error));
    check_is_missing(hutch_sandbox_start(fork_of("missing"), NULL, NULL, &error));
    assert_int_equal(start(sandbox_from("{'checkpointName': 'missing', 'network': 'none'}")),
                     HUTCH_CREATED);
}

TEST_IF(checkpoint_needs_a_valid_name, has_checkpoints())
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(hutch_checkpoint_save(box, NULL, NULL, NULL, NULL, &error), HUTCH_EINVALID,
                 "needs a name");
    assert_fails(hutch_checkpoint_save(box, "", NULL, NULL, NULL, &error), HUTCH_EINVALID,
                 "1 to 1024 bytes");
    assert_fails(hutch_checkpoint_remove(NULL, repeated('x', 1025), &error), HUTCH_EINVALID,
                 "1 to 1024 bytes");
}

TEST_IF(refusal_checkpoint_calls_name_the_engine, !has_checkpoints())
{
    const char *refusal = text("the %s engine has no checkpoints", getenv("HUTCH_ENGINE"));
    assert_fails(hutch_checkpoint_save(sandbox_from("{}"), "name", NULL, NULL, NULL, &error),
                 HUTCH_EUNSUPPORTED, refusal);
    assert_fails(hutch_checkpoint_list(NULL, describe, NULL, &error), HUTCH_EUNSUPPORTED, refusal);
    assert_fails(hutch_checkpoint_remove(NULL, "name", &error), HUTCH_EUNSUPPORTED, refusal);
}

TEST_IF(refusal_checkpoint_options_name_the_option, !has_checkpoints())
{
    hutch_sandbox *box;
    assert_fails(hutch_sandbox_new(&box, config_from("{'checkpointName': 'name'}"), NULL, &error),
                 HUTCH_EUNSUPPORTED, "'checkpointName'");
    assert_fails(
        hutch_sandbox_new(&box, config_from("{'seedCheckpointName': 'name'}"), NULL, &error),
        HUTCH_EUNSUPPORTED, "'seedCheckpointName'");
}
