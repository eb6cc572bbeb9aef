/* Limits hold, and a sandbox survives reaching them. An engine without them refuses the options. */
#include "support/sandboxes.h"

static bool refuses(const char *trait, const char *key, const char *json)
{
    if (engine_has(trait))
        return false;
    hutch_sandbox *box;
    assert_fails(hutch_sandbox_new(&box, config_from(json), NULL, &error), HUTCH_EUNSUPPORTED, key);
    return true;
}

TEST(limit_memory_hog_is_killed_alone)
{
    const char *json = "{'memory': '200M', 'cpus': 1}";
    if (refuses("limits", "cpus", json))
        return;
    hutch_sandbox *box = sandbox_from(json);
    hutch_result *result = sh(box, "exec dd if=/dev/zero of=/dev/null bs=400M count=1");
    assert_int_equal(hutch_result_exit_code(result), 137);
    assert_int_equal(hutch_result_oom_killed(result), !is_plain());
    assert_false(hutch_result_success(sh(box, "head -c 300000000 /dev/zero >/dev/shm/full")));
    assert_string_equal(output_of(box, "echo ok"), "ok\n");
    json_t *resources = json_object_get(info_of(box), "resources");
    assert_int_equal(json_number_value(json_object_get(resources, "memoryMB")),
                     is_plain() ? 0 : 200);
    assert_int_equal(json_number_value(json_object_get(resources, "cpuCores")), !is_plain());
}

TEST(limit_fork_bomb_ends_at_its_timeout)
{
    const char *json = "{'pidsLimit': 64, 'timeout': 1000}";
    if (refuses("pids-limit", "pidsLimit", json))
        return;
    hutch_sandbox *box = sandbox_from(json);
    hutch_result *result = NULL;
    const char *line = "exec 2>&-; (while :; do (sleep 778 &); done) & exec sleep 778";
    int code = hutch_sandbox_exec(box, COMMAND(.command = line), &result, NULL);
    bool timed_out = result && hutch_result_timed_out(result);
    hutch_result_free(result);
    /* The plain transport cannot fork its own helpers then, and restarts the container. */
    assert_true(timed_out || (is_plain() && code < 0));
    assert_int_equal(process_count(box, "sleep 778"), 0);
}
