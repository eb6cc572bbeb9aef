/* What an engine or a transport lacks is refused by name. The tests of the feature itself do not
 * apply there. */
#include "support/background.h"

/* An option is refused when the sandbox is made, or at the latest when it starts. */
static void check_option_is_refused(const char *json, const char *key)
{
    hutch_sandbox *box;
    int r = hutch_sandbox_new(&box, config_from(json), NULL, &error);
    if (r == 0) {
        hutch_sandbox_free(box);
        r = hutch_sandbox_start(sandbox_from(json), NULL, NULL, &error);
    }
    assert_fails(r, HUTCH_EUNSUPPORTED, key);
}

TEST_IF(refusal_of_what_needs_the_guest, is_exec_transport())
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(hutch_process_spawn(box, COMMAND(.command = "true"), NULL, &error),
                 HUTCH_EUNSUPPORTED, "a background process needs");
    assert_fails(hutch_process_wait(box, 1, 0, NULL, NULL, &error), HUTCH_EUNSUPPORTED,
                 "transport 'exec'");
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "true", .terminal = new_terminal(1, 1)),
                                    NULL, &error),
                 HUTCH_EUNSUPPORTED, "a terminal needs");
    assert_fails(hutch_file_write(box, "f", "", 0, NULL, &error), HUTCH_EUNSUPPORTED,
                 "a file operation needs");
    hutch_forward *forward;
    assert_fails(hutch_forward_new(&forward, box, 80, NULL, &error), HUTCH_EUNSUPPORTED,
                 "a forwarded port needs");
}

TEST_IF(refusal_of_an_image_with_no_shell, is_exec_transport())
{
    hutch_sandbox *box =
        sandbox_from(text("{'image': '%s', 'readonlyRootfs': true}", image("shell-less")));
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EENGINE_FAILED,
                 "needs a shell");
}

TEST_IF(refusal_of_an_idle_timeout, !has_idle_stop())
{
    check_option_is_refused("{'idleTimeout': 1000}", "idleTimeout");
}

TEST_IF(refusal_of_volumes, !has_volumes())
{
    hutch_sandbox *box;
    assert_fails(hutch_sandbox_new(&box, config_from("{'volumes': {'/tmp': '/v'}}"), NULL, &error),
                 HUTCH_EUNSUPPORTED, "'volumes'");
}

TEST_IF(refusal_of_memory_and_cpu_limits, !engine_has("limits"))
{
    check_option_is_refused("{'memory': '200M'}", "memory");
    check_option_is_refused("{'cpus': 1}", "cpus");
}

TEST_IF(refusal_of_a_process_limit, !engine_has("pids-limit"))
{
    check_option_is_refused("{'pidsLimit': 64}", "pidsLimit");
}

TEST_IF(refusal_of_part_of_a_cpu, !engine_has("part-cpus"))
{
    check_option_is_refused("{'cpus': 0.5}", "cpus");
}

TEST_IF(refusal_of_a_second_user, !engine_has("many-users"))
{
    hutch_sandbox *box = sandbox_from("{}");
    assert_fails(hutch_sandbox_exec(box, COMMAND(.command = "id", .user = "agent"), NULL, &error),
                 HUTCH_EINVALID, "1000");
}
