/* Options, their hash, and the provider descriptors. */
#include "support/test.h"

static const char *hash_of(const hutch_config *config)
{
    char *hash = repeated(0, HUTCH_CONFIG_HASH_SIZE);
    assert_ok(hutch_config_hash(config, hash, &error));
    return hash;
}

static const char *json_of(const hutch_config *config)
{
    char *json;
    assert_ok(hutch_config_to_json(config, &json, &error));
    return after_test(free, json);
}

static int load(hutch_config *config, const char *json)
{
    return hutch_config_load_json(config, json, strlen(json), 0, &error);
}

/* The hashes follow the rule of Mastra's provider, and were computed without hutch. */
TEST(hash_is_mastras)
{
    json_auto_t *vectors = json_load_file(TESTS_DIRECTORY "/unit/config_hashes.json", 0, NULL);
    assert_true(json_array_size(vectors) > 5);
    size_t i;
    json_t *vector;
    json_array_foreach(vectors, i, vector) {
        hutch_config *config = config_from("{}");
        assert_ok(load(config, after_test(free, json_dumps(json_object_get(vector, "config"), 0))));
        assert_field(vector, "configHash", hash_of(config));
    }
}

/* This hash was computed in the same way. */
TEST(hash_of_a_named_volume_is_mastras)
{
    assert_string_equal(hash_of(config_from("{'volumes': {'cache': '/data'}}")),
                        "513a08b965bb0287");
}

TEST(hash_takes_only_what_shapes_the_container)
{
    const char *plain = hash_of(config_from("{}"));
    const char *left_out[] = {
        "'engine': 'docker'",     "'transport': 'exec'",       "'execEnv': {'A': 'b'}",
        "'runtime': 'crun'",      "'idleTimeout': 5",          "'namespace': 'n'",
        "'checkpointName': 'c'",  "'instructions': 'x'",       "'context': 'c'",
        "'containerBinary': 'b'", "'seedCheckpointName': 's'", "'sudo': false",
        "'nested': false"
    };
    for (size_t i = 0; i < sizeof(left_out) / sizeof(*left_out); i++)
        assert_string_equal(hash_of(config_from(text("{%s}", left_out[i]))), plain);
    const char *taken[] = {
        "'user': '1'",      "'pidsLimit': 9",       "'allowHosts': ['a.example']",
        "'storage': '1Gi'", "'storageClass': 's'",  "'runtimeClass': 'r'",
        "'entrypoint': ''", "'tolerations': ['t']", "'reviewVolumes': {'/a': '/b'}",
        "'sudo': true",     "'nested': true"
    };
    for (size_t i = 0; i < sizeof(taken) / sizeof(*taken); i++)
        assert_string_not_equal(hash_of(config_from(text("{%s}", taken[i]))), plain);
}

TEST(flags_and_json_say_the_same)
{
    const char *cases[][3] = {
        { "cpus", "2", "{'cpus': 2}" },
        { "cpus", "0.5", "{'cpus': 0.5}" },
        { "memory", "1G", "{'memory': '1G'}" },
        { "volumes", "/a:b:/c:ro", "{'volumes': {'/a:b': '/c:ro'}}" },
        { "timeout", "1.5", "{'timeout': 1500}" },
        { "timeout", "5m", "{'timeout': 300000}" },
        { "env", "A=b=c", "{'env': {'A': 'b=c'}}" },
        { "labels", "bare", "{'labels': {'bare': ''}}" },
        { "readonlyRootfs", "true", "{'readOnlyRootfs': true}" },
        { "workingDirectory", "/w", "{'workingDir': '/w'}" },
        { "command", "--flag", "{'command': ['--flag']}" },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        hutch_config *config = config_from("{}");
        assert_ok(hutch_config_set(config, cases[i][0], cases[i][1], &error));
        assert_string_equal(json_of(config), json_of(config_from(cases[i][2])));
        assert_string_equal(hash_of(config), hash_of(config_from(cases[i][2])));
    }
}

TEST(later_options_merge_maps_and_replace_lists)
{
    hutch_config *config = config_from("{'env': {'A': '1', 'B': '1'}, 'tmpfs': ['/a'], 'user': '5',"
                                       " 'volumes': {'/old': '/v', '/kept': '/k'}}");
    assert_ok(load(config, with_double_quotes("{'env': {'B': '2'}, 'tmpfs': ['/b'], 'user': null,"
                                              " 'volumes': {'/new': '/v:ro'}}")));
    assert_string_equal(hash_of(config),
                        hash_of(config_from("{'env': {'A': '1', 'B': '2'}, 'tmpfs': ['/b'],"
                                            " 'volumes': {'/kept': '/k', '/new': '/v:ro'}}")));
}

TEST(bad_options_are_named_and_change_nothing)
{
    const char *cases[][2] = {
        { "{'image': 'a', 'imgae': 'x'}", "did you mean 'image'" },
        { "{'workdir': '/w'}", "did you mean 'workingDir'" },
        { "{'image': 5}", "'image'" },
        { "{'image': '--privileged'}", "'image'" },
        { "{'timeout': '30s'}", "'timeout'" },
        { "{'timeout': -1}", "'timeout'" },
        { "{'init': 'yes'}", "'init'" },
        { "{'env': ['A=b']}", "'env'" },
        { "{'env': {'A=B': 'hunter2'}}", "'env'" },
        { "{'tmpfs': ['/tmp:rw,size=256m']}", "mount options" },
        { "{'tmpfs': ['tmp']}", "absolute" },
        { "{'volumes': {'/a': 'relative'}}", "'volumes'" },
        { "{'capAdd': ['SYS_ADMIN,NET_RAW']}", "'capAdd'" },
        { "{'publishedPorts': ['99999:80']}", "'publishedPorts'" },
        { "{'network': 'a\\nb'}", "'network'" },
        { "{'memory': 'lots'}", "'memory'" },
        { "{'cpus': 0}", "'cpus'" },
        { "{'id': ''}", "'id'" },
        { "{'runtime': '/bin/sh'}", "host program" },
        { "{'containerBinary': '/bin/sh'}", "host program" },
        { "{'workingDir': '/a', 'workingDirectory': '/b'}", "keep only one" },
        { "{'image': 'a', 'image': 'b'}", "duplicate" },
        { "{'env': {'A': hunter2}}", "line 1" },
        { "", "it is empty" },
        { "{'image': 'host'", "was cut short" },
        { "{'image': ' host '}", "no spaces" },
        { "[]", "object" },
        { "", "JSON" },
    };
    hutch_config *config = config_from("{}");
    const char *before = json_of(config);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        int code = load(config, with_double_quotes(cases[i][0]));
        assert_lacks(hutch_error_message(error), "hunter2");
        assert_fails(code, HUTCH_EINVALID, cases[i][1]);
        assert_string_equal(json_of(config), before);
    }
}

TEST(random_text_is_refused_or_survives_a_round_trip)
{
    const char *pieces[] = { "/",  ":", "=",  ",", "-", "a",      "1",
                             "ro", ".", "\n", " ", "G", "\u00e9", "\xff" };
    uint64_t seed = 7;
    int accepted = 0;
    const hutch_option *option;
    for (size_t row = 0; (option = hutch_option_at(row)); row++) {
        /* Their values are hidden in JSON. */
        if (strcmp(option->key, "env") == 0 || strcmp(option->key, "execEnv") == 0 ||
            strcmp(option->key, "secretValues") == 0)
            continue;
        for (int round = 0; round < 100; round++) {
            const char *value = "";
            for (uint64_t n = next_random(&seed) % 6; n; n--)
                value = text("%s%s", value, pieces[next_random(&seed) % 14]);
            hutch_config *config = config_from("{}");
            int code = hutch_config_set(config, option->key, value, &error);
            if (code < 0) {
                assert_fails(code, HUTCH_EINVALID, option->key);
                continue;
            }
            accepted++;
            assert_string_equal(json_of(config_from(json_of(config))), json_of(config));
        }
    }
    assert_true(accepted > 300);
}

static json_t *properties_of(const char *provider)
{
    char *json;
    assert_ok(hutch_provider_schema(hutch_provider_find(provider), &json, &error));
    json_t *schema = parsed(json);
    assert_true(json_is_false(json_object_get(schema, "additionalProperties")));
    return json_object_get(schema, "properties");
}

TEST(every_option_has_a_group_and_help_for_its_flag)
{
    const hutch_option *option;
    for (size_t i = 0; (option = hutch_option_at(i)); i++) {
        assert_non_null(option->flag_help);
        assert_non_null(option->group);
        size_t group = 0;
        while (hutch_option_group_at(group) &&
               strcmp(hutch_option_group_at(group), option->group) != 0)
            group++;
        assert_non_null(hutch_option_group_at(group));
    }
}

TEST(schemas_leave_trusted_options_out)
{
    assert_int_equal(json_object_size(properties_of("apple-container")), 30);
    const hutch_option *option;
    for (size_t i = 0; (option = hutch_option_at(i)); i++) {
        bool is_engine = strcmp(option->key, "engine") == 0;
        bool is_about_secrets = strncmp(option->key, "secret", strlen("secret")) == 0;
        assert_int_equal(json_object_get(properties_of(NULL), option->key) == NULL,
                         option->trusted);
        assert_int_equal(json_object_get(properties_of("hutch"), option->key) == NULL,
                         option->trusted || is_engine || is_about_secrets);
    }
}

TEST(provider_drops_trusted_options_and_fixes_its_engine)
{
    const char *stored = with_double_quotes(
        "{'id': 'stored', 'engine': 'docker', 'runtime': 5, 'containerBinary': 5, 'context': 5}");
    const hutch_provider *provider = hutch_provider_find("hutch");
    hutch_sandbox *sandbox;
    assert_ok(
        hutch_provider_create(provider, &sandbox, stored, strlen(stored), NULL, NULL, &error));
    assert_string_equal(hutch_sandbox_id(sandbox), "stored");
    assert_string_equal(hutch_sandbox_provider(sandbox), provider->id);
    hutch_sandbox_free(sandbox);
    assert_fails(hutch_provider_create(provider, &sandbox, "{\"idd\": 1}", 10, NULL, NULL, &error),
                 HUTCH_EINVALID, "idd");
}
