/* Finding out whether sandboxes work on this machine. */
#include <string.h>

#include "sandbox/result.h"
#include "sandbox/sandbox.h"

static int run_probe(hutch_sandbox *sandbox, hutch_error **err)
{
    hutch_exec_options command = HUTCH_EXEC_OPTIONS_INIT;
    command.command = "echo ready";
    HUTCH_AUTO(hutch_result) result = NULL;
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &command, &result, err));
    if (strcmp(hutch_result_output(result, HUTCH_STDOUT, NULL), "ready\n") == 0)
        return 0;
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "`echo ready` exited with %d: %.300s",
                       hutch_result_exit_code(result),
                       hutch_result_output(result, HUTCH_STDERR, NULL));
}

static int try_sandbox(const hutch_config *config, const struct hutch__engine *engine,
                       hutch_error **err)
{
    HUTCH_AUTO(hutch_config) probe = NULL;
    HUTCH_TRY(hutch_config_new(&probe, err));
    HUTCH_TRY(hutch_config_set(probe, "image", engine->probe_image, err));
    if (config)
        HUTCH_TRY(hutch_config_merge(probe, config, err));
    /* It must never be a sandbox of the user's that gets destroyed. */
    json_object_del(probe->values, "id");
    json_object_del(probe->values, "name");
    json_object_del(probe->values, "deleteOnDestroy");

    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = HUTCH_SANDBOX_EPHEMERAL;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, probe, &options, err));
    int r = run_probe(sandbox, err);
    int destroyed = hutch_sandbox_destroy(sandbox, 0, NULL, r < 0 ? NULL : err);
    return r < 0 ? r : destroyed;
}

int hutch_doctor(const hutch_config *config, hutch_check_fn visit, void *user_data,
                 hutch_error **err)
{
    json_auto_t *options = NULL;
    struct hutch__call call;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__config_call(config, &options, &call, &problem);
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    if (r < 0) {
        visit(user_data, &(hutch_check){ "settings", hutch_error_message(problem), false, true });
        return 0;
    }
    visit(user_data, &(hutch_check){ "engine", call.engine->name, true, true });
    visit(user_data, &(hutch_check){ "state", call.home.text, true, true });
    call.user_data = user_data;
    call.engine->diagnose(&call, visit);
    bool passed = try_sandbox(config, call.engine, &problem) == 0;
    visit(user_data, &(hutch_check){ "sandbox",
                                     passed ? "started, ran a command and was destroyed"
                                            : hutch_error_message(problem),
                                     passed, true });
    return 0;
}
