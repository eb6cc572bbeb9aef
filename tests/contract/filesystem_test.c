/* Volumes, tmpfs, the read-only root and capabilities. */
#include <sys/stat.h>

#include "support/sandboxes.h"

TEST_IF(filesystem_volume_is_shared_both_ways, has_volumes())
{
    char *host = text("%s/with space, comma=and 'quote", host_directory());
    assert_int_equal(mkdir(host, 0777) | chmod(host, 0777), 0);
    write_file(text("%s/in", host), "from the host\n");
    char *link = text("%s/link", host_directory());
    assert_int_equal(symlink(host, link), 0);
    hutch_sandbox *box = sandbox_from(text("{'volumes': {'%s': '/workspace'}}", link));
    assert_string_equal(output_of(box, "cat in; touch back"), "from the host\n");
    assert_ok(hutch_sandbox_destroy(box, 0, NULL, &error));
    assert_int_equal(access(text("%s/back", host), F_OK), 0);
}

TEST_IF(filesystem_read_only_volume_cannot_be_written_or_remounted, has_volumes())
{
    char *host = host_directory();
    write_file(text("%s/file", host), "same\n");
    hutch_sandbox *box = sandbox_from(text("{'volumes': {'%s': '/data:ro'}}", host));
    assert_contains(err(sh(box, "touch /data/new")), "Read-only");
    const char *attempts[] = { "echo x >/data/file", "mount -o remount,rw /data", "umount /data",
                               "mount -o remount,bind,rw /data" };
    for (size_t i = 0; i < sizeof(attempts) / sizeof(*attempts); i++)
        assert_false(hutch_result_success(sh(box, attempts[i])));
    assert_string_equal(output_of(box, "cat /data/*"), "same\n");
}

/* In a user namespace a command could mount. The filter that bars one is installed by the guest. */
TEST_IF(filesystem_no_user_namespace_can_be_made, engine_has("guest-is-init"))
{
    assert_contains(err(sh(sandbox_from("{}"), "unshare -rm true")), "not permitted");
}

TEST_IF(filesystem_mounts_nest_in_any_order, has_volumes())
{
    char *outer = host_directory();
    char *file = text("%s/file", host_directory());
    write_file(file, "inner\n");
    hutch_sandbox *box =
        sandbox_from(text("{'volumes': {'%s': '/a/file:ro', '%s': '/a'}}", file, outer));
    assert_string_equal(output_of(box, "cat /a/file"), "inner\n");
}

TEST_IF(filesystem_bad_volumes_create_nothing, has_volumes())
{
    start(sandbox_from("{}"));
    char *into_state = text("%s/link", host_directory());
    assert_int_equal(symlink(text("%s/records", getenv("HUTCH_HOME")), into_state), 0);
    const char *cases[][2] = { { "/no/such/directory", "/no/such/directory" },
                               { getenv("HUTCH_HOME"), "HUTCH_HOME" },
                               { into_state, "HUTCH_HOME" } };
    for (size_t i = 0; i < 3; i++) {
        hutch_sandbox *box =
            sandbox_from(text("{'id': 'bad', 'volumes': {'%s': '/v'}}", cases[i][0]));
        assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EINVALID, cases[i][1]);
        assert_false(container_exists("bad"));
    }
    const char *targets[] = { "{'volumes': {'/tmp': '/.hutch/x'}}", "{'tmpfs': ['//']}",
                              "{'volumes': {'/tmp': '/a/'}, 'tmpfs': ['/a']}" };
    for (size_t i = 0; i < 3; i++) {
        hutch_sandbox *box;
        assert_fails(hutch_sandbox_new(&box, config_from(targets[i]), NULL, &error), HUTCH_EINVALID,
                     "inside");
    }
}

TEST_IF(filesystem_restart_refuses_a_volume_that_leads_elsewhere, has_volumes())
{
    char *host = host_directory();
    hutch_sandbox *box = sandbox_from(text("{'volumes': {'%s': '/v'}}", host));
    start(box);
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_int_equal(rmdir(host) || symlink(host_directory(), host), 0);
    assert_fails(hutch_sandbox_start(opened(hutch_sandbox_id(box)), NULL, NULL, &error),
                 HUTCH_ECONFIG_MISMATCH, host);
    assert_int_equal(unlink(host) || mkdir(host, 0777), 0);
    assert_int_equal(start(box), HUTCH_CONNECTED);
}

TEST(filesystem_read_only_root_writes_only_to_a_tmpfs)
{
    hutch_sandbox *box = sandbox_from("{'readonlyRootfs': true, 'tmpfs': ['/workspace']}");
    assert_contains(err(sh(box, "touch /etc/new")), "Read-only");
    assert_string_equal(output_of(box, "cp /bin/busybox echo && ./echo ran"), "ran\n");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_string_equal(output_of(box, "ls"), "");
}

TEST(filesystem_of_each_sandbox_is_its_own)
{
    output_of(sandbox_from("{}"), "echo changed >/etc/profile; touch /tmp/mine");
    assert_string_equal(output_of(sandbox_from("{}"), "cat /etc/profile; ls /tmp/mine 2>&-; :"),
                        "PATH=/bin\n");
}

TEST(filesystem_capabilities_follow_the_options)
{
    const char *line = "grep CapEff /proc/self/status";
    assert_string_equal(output_of(sandbox_from("{'capDrop': ['ALL']}"), line),
                        "CapEff:\t0000000000000000\n");
    assert_string_equal(
        output_of(sandbox_from("{'capDrop': ['all'], 'capAdd': ['CAP_KILL', 'chown']}"), line),
        "CapEff:\t0000000000000021\n");
}
