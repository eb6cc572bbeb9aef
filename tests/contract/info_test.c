/* What a sandbox says about itself. */
#include "support/sandboxes.h"

static double resource(const json_t *info, const char *key)
{
    return json_number_value(json_object_get(json_object_get(info, "resources"), key));
}

TEST(info_follows_the_status_and_starts_nothing)
{
    hutch_sandbox *box = sandbox_from("{'id': 'seen'}");
    json_t *info = info_of(box);
    assert_field(info, "status", "pending");
    assert_field(info, "containerId", "seen");
    assert_field(info, "name", hutch_sandbox_name(box));
    assert_field(info, "provider", hutch_sandbox_provider(box));
    start(box);
    info = info_of(box);
    assert_field(info, "status", "running");
    assert_ok(hutch_sandbox_stop(opened("seen"), NULL, &error));
    assert_field(info_of(box), "status", "stopped");
    assert_field(info_of(opened("seen")), "createdAt",
                 json_string_value(json_object_get(info, "createdAt")));
    assert_false(container_runs("seen"));
}

TEST(info_has_the_config_without_environment_values)
{
    hutch_sandbox *box = sandbox_from("{'env': {'TOKEN': 'hunter2'}, 'execEnv': {'B': 'hunter3'},"
                                      " 'workingDir': '/w', 'timeout': 7000}");
    start(box);
    hutch_sandbox *views[] = { box, opened(hutch_sandbox_id(box)) };
    for (size_t i = 0; i < 2; i++) {
        json_t *info = info_of(views[i]);
        json_t *config = json_object_get(info, "config");
        assert_field(config, "workingDir", "/w");
        assert_int_equal(json_integer_value(json_object_get(config, "timeout")), 7000);
        assert_true(json_is_null(json_object_get(json_object_get(config, "env"), "TOKEN")));
        assert_lacks(after_test(free, json_dumps(info, 0)), "hunter");
    }
}

TEST_IF(info_measures_nothing_without_the_guest, is_exec_transport())
{
    hutch_sandbox *box = sandbox_from("{}");
    start(box);
    json_t *info = info_of(box);
    assert_field(info, "transport", "exec");
    assert_int_equal(json_object_size(json_object_get(info, "resources")), 0);
}

TEST_IF(info_measures_memory_and_cpu, has_guest())
{
    hutch_sandbox *box = sandbox_from("{}");
    start(box);
    json_t *idle = info_of(box);
    assert_field(idle, "transport", "link");
    assert_true(resource(idle, "memoryMB") > 64 && resource(idle, "cpuCores") >= 1);
    output_of(box,
              "(x=$(head -c 40000000 /dev/zero | tr '\\0' x); touch full; while :; do :; done) &");
    await(box, "[ -e full ]");
    json_t *busy = info_of(box);
    assert_true(resource(busy, "memoryUsedMB") > resource(idle, "memoryUsedMB") + 30);
    assert_true(resource(busy, "cpuPercent") > resource(idle, "cpuPercent"));
}

static void note_listed(void *log, const hutch_info *info)
{
    if (strncmp(hutch_info_id(info), "listed", 6) == 0)
        strncat(log,
                text("%s=%s ", hutch_info_id(info), hutch_status_name(hutch_info_status(info))),
                32);
}

TEST(info_lists_the_oldest_first)
{
    hutch_sandbox *older = sandbox_from("{'id': 'listed z'}");
    start(older);
    start(sandbox_from("{'id': 'listed a'}"));
    assert_ok(hutch_sandbox_stop(older, NULL, &error));
    char log[256] = "";
    assert_ok(hutch_sandbox_list(NULL, note_listed, log, &error));
    assert_string_equal(log, "listed z=stopped listed a=running ");
}

static const char *instructions_of(hutch_sandbox *box, void *context)
{
    char *instructions;
    assert_ok(hutch_sandbox_instructions(box, context, &instructions, &error));
    return after_test(free, instructions);
}

TEST(info_instructions_describe_the_sandbox)
{
    const char *mount = !has_volumes() ? "'tmpfs': ['/data'], 'readonlyRootfs': true"
                                       : text("'volumes': {'%s': '/data:ro'}", host_directory());
    hutch_sandbox *box =
        sandbox_from(text("{'workingDir': '/w', 'timeout': 90000, 'network': 'none', "
                          "%s, 'env': {'A': 'hunter2'}}",
                          mount));
    const char *instructions = instructions_of(box, NULL);
    const char *parts[] = {
        image("busybox"), "/w\n", "/data", "read-only", "loopback only", "90s"
    };
    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
        assert_contains(instructions, parts[i]);
    assert_lacks(instructions, "hunter2");
    assert_int_equal(strstr(instructions, "only the working directory survives") != NULL,
                     engine_has("keeps-only-workdir"));
    start(box);
    assert_string_equal(instructions_of(opened(hutch_sandbox_id(box)), NULL), instructions);
    assert_field(info_of(box), "network", "loopback only");
}

static char *add_context(__attribute__((unused)) void *user_data, const char *default_text,
                         void *request_context)
{
    return request_context ? strdup(text("%s: %.12s", (char *)request_context, default_text))
                           : NULL;
}

TEST(info_instructions_can_be_replaced_or_hidden)
{
    assert_string_equal(instructions_of(sandbox_from("{'instructions': 'Be kind.'}"), NULL),
                        "Be kind.");
    assert_string_equal(instructions_of(sandbox_from("{'instructions': ''}"), NULL), "");
    hutch_sandbox *box = sandbox_with("{}", CALLBACKS(.instructions = add_context));
    assert_string_equal(instructions_of(box, "French"), "French: Commands run");
    assert_contains(instructions_of(box, NULL), "Working directory");
}
