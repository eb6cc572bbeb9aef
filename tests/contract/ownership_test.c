/* Which container a sandbox takes for its own, and how an id finds it. */
#include "support/sandboxes.h"

static void remove_container(void *name)
{
    rig(text("remove %s", (char *)name));
}

static void assert_left_alone(const char *name, const char *labels, const char *reason)
{
    rig(text("plant %s '%s'", name, with_double_quotes(labels)));
    hutch_sandbox *box = sandbox_from(text("{'id': '%s'}", name));
    after_test(remove_container, (void *)name);
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_ENOT_OWNED, reason);
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "true"), NULL, &error),
                 HUTCH_ENOT_OWNED, reason);
    assert_fails(hutch_sandbox_stop(box, NULL, &error), HUTCH_ENOT_OWNED, reason);
    assert_fails(hutch_sandbox_destroy(box, HUTCH_DESTROY_FORCE, NULL, &error), HUTCH_ENOT_OWNED,
                 reason);
    assert_true(container_runs(name));
}

TEST(ownership_container_without_the_label_is_left_alone)
{
    assert_left_alone("foreign", "{}", "labels");
    assert_left_alone("disowned", "{'mastra.sandbox': 'false', 'mastra.sandbox.id': 'disowned'}",
                      "labels");
    hutch_sandbox *box;
    assert_fails(hutch_sandbox_open(&box, "foreign", NULL, NULL, &error), HUTCH_ENOT_OWNED,
                 "labels");
}

TEST(ownership_container_of_another_id_is_left_alone)
{
    hutch_sandbox *owner = sandbox_from("{'id': 'a/b'}");
    start(owner);
    const char *name = hutch_sandbox_container_name(owner);
    hutch_sandbox *other = sandbox_from("{'id': 'a:b'}");
    if (engine_has("hashed-names")) {
        assert_int_equal(start(other), HUTCH_CREATED);
        other = sandbox_from(text("{'id': 'other', 'name': '%s'}", name));
    }
    assert_fails(hutch_sandbox_start(other, NULL, NULL, &error), HUTCH_ENOT_OWNED, "'a/b'");
    assert_fails(hutch_sandbox_stop(other, NULL, &error), HUTCH_ENOT_OWNED, "'a/b'");
    assert_fails(hutch_sandbox_destroy(other, 0, NULL, &error), HUTCH_ENOT_OWNED, "'a/b'");
    assert_true(container_runs(name));
}

TEST(ownership_absent_hash_and_record_are_accepted)
{
    rig("plant unhashed '{\"mastra.sandbox\": \"true\", \"mastra.sandbox.id\": \"by label\"}'");
    assert_string_equal(output_of(opened("by label"), "echo ok"), "ok\n");
    hutch_sandbox *box = sandbox_from("{'id': 'by label', 'name': 'unhashed', 'env': {'A': 'b'}}");
    assert_int_equal(start(box), HUTCH_CONNECTED);
}

TEST(ownership_other_config_is_refused_by_name_but_can_be_destroyed)
{
    start(sandbox_from("{'id': 'changed', 'env': {'TOKEN': 'first'}}"));
    hutch_sandbox *box = sandbox_from("{'id': 'changed', 'env': {'TOKEN': 'second'}}");
    assert_int_equal(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_ECONFIG_MISMATCH);
    assert_lacks(hutch_error_message(error), "first");
    assert_lacks(hutch_error_message(error), "second");
    assert_fails(HUTCH_ECONFIG_MISMATCH, HUTCH_ECONFIG_MISMATCH, "destroy");

    box = sandbox_from(
        "{'id': 'changed', 'env': {'TOKEN': 'first'}, 'tmpfs': ['/t'], 'workingDir': '/w'}");
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "(tmpfs, workingDir)");
    assert_true(container_runs("changed"));
    assert_ok(hutch_sandbox_destroy(box, 0, NULL, &error));
    assert_false(container_exists("changed"));
}

TEST(ownership_one_id_cannot_have_two_containers)
{
    start(sandbox_from("{'id': 'twice', 'name': 'first'}"));
    assert_fails(hutch_sandbox_start(sandbox_from("{'id': 'twice'}"), NULL, NULL, &error),
                 HUTCH_ECONFIG_MISMATCH, "'first'");
    assert_false(container_exists("twice"));
}

static bool start_under_a_name(void *boxes, int index)
{
    return hutch_sandbox_start(((hutch_sandbox **)boxes)[index], NULL, NULL, NULL) == 0;
}

TEST(ownership_racing_names_for_one_id_make_one_container)
{
    hutch_sandbox *boxes[] = { sandbox_from("{'id': 'rival', 'name': 'rival1'}"),
                               sandbox_from("{'id': 'rival', 'name': 'rival2'}") };
    assert_int_equal(in_threads(2, start_under_a_name, boxes), 1);
    assert_string_equal(rig("names | grep -c rival"), "1\n");
}

TEST(ownership_labels_win_over_the_users)
{
    const char *json = "{'id': 'labelled', 'labels': {'mastra.sandbox': 'false', 'team': 'a',"
                       " 'mastra.sandbox.id': 'other', 'mastra.sandbox.config-hash': '0'}}";
    start(sandbox_from(json));
    assert_int_equal(start(sandbox_from(json)), HUTCH_CONNECTED);
    assert_string_equal(hutch_sandbox_id(opened("labelled")), "labelled");
}

TEST(ownership_any_text_is_an_id)
{
    const char *cases[][2] = {
        { "my project/\u00e9t\u00e9 \U0001F600", "my-project--t----" },
        { "--help", "c---help" },
        { "../../x", "c-..-..-x" },
        { "a,b=c:d\\n$(e)", "a-b-c-d---e-" },
        { repeated('x', 1000), NULL },
        { text("%sy", repeated('x', 999)), NULL },
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        hutch_sandbox *box = sandbox_from(text("{'id': '%s'}", cases[i][0]));
        if (cases[i][1] && !engine_has("hashed-names"))
            assert_string_equal(hutch_sandbox_container_name(box), cases[i][1]);
        assert_int_equal(start(box), HUTCH_CREATED);
        output_of(box, text("echo %zu >mark", i));
        assert_string_equal(output_of(opened(hutch_sandbox_id(box)), "cat mark"), text("%zu\n", i));
        assert_string_equal(hutch_sandbox_id(opened(hutch_sandbox_container_name(box))),
                            hutch_sandbox_id(box));
    }
}

TEST(ownership_generated_ids_differ)
{
    const char *id = hutch_sandbox_id(sandbox_from("{}"));
    assert_int_equal(strlen(id), 18);
    assert_memory_equal(id, "hutch-", 6);
    assert_int_equal(strspn(id + 6, "0123456789abcdef"), 12);
    assert_string_not_equal(id, hutch_sandbox_id(sandbox_from("{}")));
}

TEST(ownership_open_restarts_and_never_creates)
{
    hutch_sandbox *box;
    assert_fails(hutch_sandbox_open(&box, "nowhere", NULL, NULL, &error), HUTCH_ENOT_FOUND,
                 "nowhere");
    box = sandbox_from("{'id': 'by-id', 'workingDir': '/w', 'env': {'A': 'stored'}}");
    output_of(box, "touch here");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    hutch_sandbox *other = opened("by-id");
    assert_int_equal(hutch_sandbox_status(other), HUTCH_STATUS_STOPPED);
    assert_string_equal(output_of(other, "echo $PWD $A *"), "/w stored here\n");

    assert_fails(
        hutch_sandbox_open(&other, "by-id", config_from("{'tmpfs': ['/t']}"), NULL, &error),
        HUTCH_EINVALID, "tmpfs");
    rig("remove by-id");
    assert_fails(hutch_sandbox_exec(other, COMMAND(.command = "true"), NULL, &error),
                 HUTCH_ENOT_FOUND, "no longer exists");
    assert_false(container_exists("by-id"));
}
