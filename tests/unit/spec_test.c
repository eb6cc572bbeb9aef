/* Resolving options into the typed spec. */
#include "config/options.h"
#include "config/stored.h"
#include "engine/registry.h"
#include "support/test.h"

static void free_spec(void *spec)
{
    hutch__spec_free(spec);
}

static const struct hutch__spec *spec_of(const char *json)
{
    struct hutch__spec *spec;
    assert_ok(hutch__spec_new(config_from(json), &spec, &error));
    return after_test(free_spec, spec);
}

static const char *variable(const struct hutch__spec *spec, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < spec->env.count; i++) {
        if (strcmp(spec->env.items[i].name, name) == 0) {
            assert_null(value);
            value = spec->env.items[i].value;
        }
    }
    return value;
}

/* A row that named no field would write its value over the id, whose offset is 0. */
TEST(spec_has_a_field_of_its_own_for_each_option)
{
    for (size_t i = 0; i < hutch__option_count; i++)
        for (size_t k = 0; k < i; k++)
            assert_int_not_equal(hutch__options[i].field, hutch__options[k].field);
}

TEST(spec_engines_declare_only_options_that_exist)
{
    for (size_t i = 0; hutch__engine_at(i); i++) {
        for (const struct hutch__option_support *row = hutch__engine_at(i)->support; row->key;
             row++) {
            const struct hutch__option *option;
            assert_ok(hutch__option_find(row->key, &option, &error));
        }
    }
}

TEST(spec_knows_what_the_caller_gave)
{
    const struct hutch__spec *unset = spec_of("{}");
    const struct hutch__spec *given = spec_of("{'image': 'node:22-slim', 'idleTimeout': 0}");
    assert_string_equal(unset->image.reference, given->image.reference);
    assert_false(hutch__spec_was_given(unset, &unset->image.reference));
    assert_true(hutch__spec_was_given(given, &given->image.reference));
    assert_false(hutch__spec_was_given(unset, &unset->idle_timeout_ms));
    assert_true(hutch__spec_was_given(given, &given->idle_timeout_ms));
}

TEST(spec_has_one_list_of_mounts)
{
    const struct hutch__spec *spec = spec_of(
        "{'volumes': {'/a': '/in//a/./:ro'}, 'reviewVolumes': {'/b': '/b/'}, 'tmpfs': ['/t'],"
        " 'mounts': ['type=tmpfs,dst=/u,size=2m,mode=700', 'src=/c,target=/c,ro',"
        " 'type=volume,source=named,target=/d']}");
    const struct hutch__mount *mounts = spec->mounts.items;
    const enum hutch__mount_kind kinds[] = { HUTCH_MOUNT_BIND,  HUTCH_MOUNT_REVIEW,
                                             HUTCH_MOUNT_TMPFS, HUTCH_MOUNT_TMPFS,
                                             HUTCH_MOUNT_BIND,  HUTCH_MOUNT_OTHER };
    const char *targets[] = { "/in/a", "/b", "/t", "/u", "/c" };
    assert_int_equal(spec->mounts.count, HUTCH_COUNT(kinds));
    for (size_t i = 0; i < HUTCH_COUNT(kinds); i++)
        assert_int_equal(mounts[i].kind, kinds[i]);
    for (size_t i = 0; i < HUTCH_COUNT(targets); i++)
        assert_string_equal(mounts[i].target, targets[i]);
    assert_true(mounts[0].read_only && !mounts[1].read_only && mounts[4].read_only);
    assert_string_equal(mounts[4].source, "/c");
    assert_int_equal(mounts[3].size_bytes, 2 << 20);
    assert_int_equal(mounts[3].mode, 0700);
    assert_string_equal(mounts[5].text, "type=volume,source=named,target=/d");
}

TEST(spec_takes_only_a_bare_name_in_volumes_for_a_named_volume)
{
    const struct hutch__spec *spec =
        spec_of("{'volumes': {'my.cache': '/a:ro', './cache': '/b', '.cache': '/c', '..': '/d'},"
                " 'reviewVolumes': {'cache': '/e'}}");
    const struct hutch__mount *mounts = spec->mounts.items;
    assert_int_equal(spec->mounts.count, 5);
    assert_int_equal(mounts[0].kind, HUTCH_MOUNT_NAMED);
    assert_string_equal(mounts[0].name, "my.cache");
    assert_true(mounts[0].read_only && !mounts[0].source);
    for (size_t i = 1; i < spec->mounts.count; i++)
        assert_true(!mounts[i].name && mounts[i].source[0] == '/');
}

TEST(spec_has_ports_and_limits_as_numbers)
{
    const struct hutch__spec *spec =
        spec_of("{'publishedPorts': ['80:8080', '[::1]:10-12:20-22/udp'], 'cpus': '1.5',"
                " 'memory': '1.5G', 'pidsLimit': 9, 'user': 'me:7', 'platform': 'linux/arm/v7'}");
    const struct hutch__published_port *ports = spec->network.ports;
    assert_int_equal(spec->network.port_count, 2);
    assert_string_equal(ports[0].address, "127.0.0.1");
    assert_true(ports[0].host.last == 80 && ports[0].inside.first == 8080 && !ports[0].is_udp);
    assert_string_equal(ports[1].address, "::1");
    assert_true(ports[1].host.first == 10 && ports[1].inside.last == 22 && ports[1].is_udp);
    assert_true(spec->limits.cpus == 1.5);
    assert_int_equal(spec->limits.memory_bytes, 1536 << 20);
    assert_int_equal(spec->limits.pids, 9);
    assert_string_equal(spec->user.name, "me");
    assert_string_equal(spec->user.group, "7");
    assert_string_equal(spec->platform.arch, "arm");
    assert_string_equal(spec->platform.variant, "v7");
}

TEST(spec_with_allowed_hosts_has_no_network_and_names_the_proxy)
{
    const struct hutch__spec *spec = spec_of("{'allowHosts': ['localhost', '127.0.0.1:81', "
                                             "'127.0.0.10'], 'env': {'HTTP_PROXY': 'mine'}}");
    assert_int_equal(spec->network.kind, HUTCH_NETWORK_KIND_NONE);
    assert_string_equal(spec->network.name, "none");
    assert_string_equal(variable(spec, "https_proxy"), "http://127.0.0.1:33128");
    assert_string_equal(variable(spec, "HTTP_PROXY"), "mine");
    assert_string_equal(variable(spec, "no_proxy"), "127.0.0.1,::1,0.0.0.0");

    json_auto_t *stored = hutch__spec_manifest_options(spec);
    HUTCH_AUTO(hutch__spec) restarted = NULL;
    assert_ok(hutch__spec_from_manifest(stored, &restarted, &error));
    assert_int_equal(restarted->network.kind, HUTCH_NETWORK_KIND_NONE);
    assert_null(variable(restarted, "HTTP_PROXY"));
}

/* If a damaged restriction read as "not set", the sandbox would start without it. */
TEST(spec_refuses_damaged_stored_options)
{
    const char *damaged[] = { "{\"network\": 0}",
                              "{\"allowHosts\": [1]}",
                              "{\"readonlyRootfs\": \"yes\"}",
                              "{\"volumes\": {\"/a\": \"relative\"}}",
                              "{\"publishedPorts\": [\"80\"]}",
                              "{\"pidsLimit\": -1}" };
    for (size_t i = 0; i < HUTCH_COUNT(damaged); i++) {
        json_auto_t *stored = json_loads(damaged[i], 0, NULL);
        struct hutch__spec *spec = NULL;
        assert_non_null(stored);
        assert_int_equal(hutch__spec_from_manifest(stored, &spec, NULL), HUTCH_ESTATE);
    }
}
