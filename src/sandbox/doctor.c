/* Finding out whether sandboxes work on this machine. */
#include <string.h>

#include "sandbox/result.h"
#include "sandbox/sandbox.h"

/* More than any window or pipe on the way holds. */
enum { PROBE_BYTES = 3 << 20 };

static void note_fallback(void *problem, const char *message)
{
    hutch__error_set(problem, HUTCH_EUNSUPPORTED, 0, "%s", message);
}

static int run_probe(hutch_sandbox *sandbox, hutch_error **err)
{
    HUTCH_AUTO_FREE unsigned char *bytes = malloc(PROBE_BYTES);
    if (!bytes)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < PROBE_BYTES; i++)
        bytes[i] = (unsigned char)(i % 257);
    hutch_exec_options command = HUTCH_EXEC_OPTIONS_INIT;
    command.command = "cat";
    command.stdin_data = bytes;
    command.max_retained_bytes = command.stdin_length = PROBE_BYTES;
    command.timeout_ms = 30000;
    HUTCH_AUTO(hutch_result) echo = NULL;
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &command, &echo, err));
    size_t length;
    const char *returned = hutch_result_output(echo, HUTCH_STDOUT, &length);
    if (length != PROBE_BYTES || memcmp(returned, bytes, length) != 0)
        return hutch__fail(
            err, HUTCH_EENGINE_FAILED,
            "`cat` exited with %d and did not return its input (%.300s); try HUTCH_TRANSPORT=exec",
            hutch_result_exit_code(echo), hutch_result_output(echo, HUTCH_STDERR, NULL));

    command = (hutch_exec_options){ sizeof(command), .command = "sleep 20", .timeout_ms = 100 };
    HUTCH_AUTO(hutch_result) sleeper = NULL;
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &command, &sleeper, err));
    if (!hutch_result_timed_out(sleeper))
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "a timeout did not end `sleep`; try another image");
    return 0;
}

/* Without a trial, it runs the whole probe. */
static int try_sandbox(const hutch_config *config, const struct hutch__engine *engine,
                       const struct hutch__trial *trial, hutch_error **fallback, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) probe = NULL;
    HUTCH_TRY(hutch_config_new(&probe, err));
    HUTCH_TRY(hutch_config_set(probe, "image", engine->probe_image, err));
    /* So that one check's failure does not fail the others. */
    if (engine->trials)
        HUTCH_TRY(hutch_config_set(probe, "network", "none", err));
    if (config)
        HUTCH_TRY(hutch_config_merge(probe, config, err));
    if (trial)
        HUTCH_TRY(hutch_config_set(probe, trial->key, trial->value, err));
    /* It must never be a sandbox of the user's that gets destroyed. */
    json_object_del(probe->values, "id");
    json_object_del(probe->values, "name");
    json_object_del(probe->values, "deleteOnDestroy");
    /* These may be that sandbox's, or contradict the probe's network. */
    json_object_del(probe->values, "publishedPorts");
    json_object_del(probe->values, "publishedSockets");
    if (strcmp(hutch__json_string_or(probe->values, "network", ""), "none") == 0) {
        json_object_del(probe->values, "dns");
        json_object_del(probe->values, "dnsSearch");
    }

    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = HUTCH_SANDBOX_EPHEMERAL;
    options.on_warning = note_fallback;
    options.user_data = fallback;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, probe, &options, err));
    int r = trial ? hutch_sandbox_start(sandbox, NULL, NULL, err) : run_probe(sandbox, err);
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
    HUTCH_AUTO(hutch_error) fallback = NULL;
    bool passed = try_sandbox(config, call.engine, NULL, &fallback, &problem) == 0;
    if (fallback)
        visit(user_data, &(hutch_check){ "link", hutch_error_message(fallback), false, false });
    visit(user_data, &(hutch_check){
                         "sandbox",
                         passed ? "started, echoed 3 MiB, ended a command on time and was destroyed"
                                : hutch_error_message(problem),
                         passed, true });
    for (const struct hutch__trial *trial = call.engine->trials; passed && trial && trial->name;
         trial++) {
        hutch__error_clear(&problem);
        bool works = try_sandbox(config, call.engine, trial, NULL, &problem) == 0;
        visit(user_data,
              &(hutch_check){ trial->name, works ? trial->success : hutch_error_message(problem),
                              works, trial->required });
    }
    return 0;
}
