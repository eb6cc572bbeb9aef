/* Limits hold, and a sandbox survives reaching them. */
#include "support/background.h"

TEST_IF(limit_memory_hog_is_killed_alone, engine_has("limits"))
{
    const char *json = "{'memory': '200M', 'cpus': 1}";
    hutch_sandbox *box = sandbox_from(json);
    hutch_result *result = sh(box, "exec dd if=/dev/zero of=/dev/null bs=400M count=1");
    assert_int_equal(hutch_result_exit_code(result), 137);
    assert_int_equal(hutch_result_oom_killed(result), !is_exec_transport());
    assert_false(hutch_result_success(sh(box, "head -c 300000000 /dev/zero >/dev/shm/full")));
    assert_string_equal(output_of(box, "echo ok"), "ok\n");
    json_t *resources = json_object_get(info_of(box), "resources");
    assert_int_equal(json_number_value(json_object_get(resources, "memoryMB")),
                     is_exec_transport() ? 0 : 200);
    assert_int_equal(json_number_value(json_object_get(resources, "cpuCores")),
                     !is_exec_transport());
}

TEST_IF(limit_fork_bomb_ends_at_its_timeout, engine_has("pids-limit"))
{
    const char *json = "{'pidsLimit': 64, 'timeout': 1000}";
    hutch_sandbox *box = sandbox_from(json);
    hutch_result *result = NULL;
    const char *line = "exec 2>&-; (while :; do (sleep 778 &); done) & exec sleep 778";
    int code = hutch_sandbox_exec(box, COMMAND(.command = line), &result, NULL);
    bool timed_out = result && hutch_result_timed_out(result);
    hutch_result_free(result);
    /* The transport 'exec' cannot fork its own helpers then, and restarts the container. */
    assert_true(timed_out || (is_exec_transport() && code < 0));
    assert_int_equal(process_count(box, "sleep 778"), 0);
}

TEST_IF(limit_full_memory_filesystems_leave_room_for_the_next_command, engine_has("limits"))
{
    const char *json =
        text("{'memory': '%dM', 'tmpfs': ['/a', '/b']}", engine_has("guest-is-init") ? 64 : 400);
    hutch_sandbox *box = sandbox_from(json);
    assert_false(hutch_result_success(sh(box, "cat /dev/zero >/dev/shm/full")));
    assert_string_equal(output_of(box, "echo ok"), "ok\n");
}

TEST_IF(limit_full_tmpfs_mounts_leave_room_for_the_next_command,
        engine_has("limits") && engine_has("guest-is-init"))
{
    hutch_sandbox *box = sandbox_from("{'memory': '64M', 'tmpfs': ['/a', '/b']}");
    assert_false(hutch_result_success(sh(box, "cat /dev/zero >/dev/shm/full")));
    assert_contains(err(sh(box, "cat /dev/zero >/a/full; cat /dev/zero >/b/full")), "No space");
    assert_string_equal(output_of(box, "echo ok"), "ok\n");
}

TEST_IF(limit_many_small_hogs_are_killed_before_the_guest, has_guest() && engine_has("limits"))
{
    int megabytes = engine_has("guest-is-init") ? 32 : 200;
    const char *json = text("{'memory': '%dM', 'cpus': 1}", megabytes);
    hutch_sandbox *box = sandbox_from(json);
    uint64_t id;
    assert_ok(
        hutch_process_spawn(box,
                            COMMAND(.command = text("head -c %d000000 /dev/zero", megabytes / 4),
                                    .max_retained_bytes = HUTCH_RETAIN_MAX),
                            &id, &error));
    assert_ok(hutch_process_wait(box, id, 0, NULL, NULL, &error));
    assert_contains(err(sh(box, text("for i in $(seq 12); do (dd if=/dev/zero bs=%dM count=1 || "
                                     "echo killed >&2) | sleep 1 & done; wait",
                                     megabytes / 8))),
                    "killed");
    assert_ok(hutch_process_get(box, id, 0, NULL, NULL, &error));
}

/* The quota is a ceiling, so a busy machine cannot make this fail. */
TEST_IF(limit_half_a_cpu_is_half_a_cpu, engine_has("part-cpus"))
{
    const char *json = "{'cpus': 0.5}";
    hutch_sandbox *box = sandbox_from(json);
    start(box);
    const char *line =
        "spin() { while [ $((i += 1)) -lt 200000 ]; do :; done; }; spin & spin & wait; "
        "awk '{ print $16 + $17 }' /proc/$$/stat";
    hutch_result *result = sh(box, line);
    double cpu_ms = 10 * strtod(out(result), NULL);
    print_message("%.0f ms of CPU in %.0f ms\n", cpu_ms, hutch_result_time_ms(result));
    assert_in_range(cpu_ms, 150, hutch_result_time_ms(result) / 2 + 100);
}

TEST_IF(limit_half_a_cpu_is_shown_by_info, has_guest() && engine_has("part-cpus"))
{
    hutch_sandbox *box = sandbox_from("{'cpus': 0.5}");
    start(box);
    json_t *resources = json_object_get(info_of(box), "resources");
    assert_true(json_number_value(json_object_get(resources, "cpuCores")) == 0.5);
}
