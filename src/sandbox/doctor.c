/* Finding out whether sandboxes work on this machine. */
#include <string.h>

#include "config/config.h"
#include "sandbox/sandbox.h"

HUTCH_DEFINE_AUTO(hutch_result)

/* How much run_probe() sends through `cat`. It is more than any pipe or flow-control window holds,
 * so that flow control is tested too. */
enum { PROBE_BYTES = 3 << 20 };

/* The on_warning callback. It stores a warning, such as that the sandbox fell back to the transport
 * 'exec', in the hutch_error * that `fallback` points to. */
static void note_fallback(void *fallback, const char *message)
{
    hutch__error_set(fallback, HUTCH_EUNSUPPORTED, 0, "%s", message);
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

    command =
        (hutch_exec_options){ .size = sizeof(command), .command = "sleep 20", .timeout_ms = 100 };
    HUTCH_AUTO(hutch_result) sleeper = NULL;
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &command, &sleeper, err));
    if (!hutch_result_timed_out(sleeper))
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "a timeout did not end `sleep`; try another image");
    return 0;
}

/* Starts a throwaway sandbox with the option that `feature` names, and destroys it. If `feature` is
 * NULL, it calls run_probe() on a plain sandbox instead. */
static int try_sandbox(const hutch_config *config, const struct hutch__engine *engine,
                       const struct hutch__feature_check *feature, hutch_error **fallback,
                       hutch_error **err)
{
    HUTCH_AUTO(hutch_config) trial_config = NULL;
    HUTCH_TRY(hutch_config_new(&trial_config, err));
    HUTCH_TRY(hutch_config_set(trial_config, "image", engine->doctor_image, err));
    /* The network is one of the engine's feature checks. It is off for the other checks, so that a
     * broken network does not fail them too. */
    if (engine->feature_checks)
        HUTCH_TRY(hutch_config_set(trial_config, "network", "none", err));
    if (config)
        HUTCH_TRY(hutch_config_merge(trial_config, config, err));
    if (feature)
        HUTCH_TRY(hutch_config_set(trial_config, feature->key, feature->value, err));
    hutch__config_make_disposable(trial_config);

    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = HUTCH_SANDBOX_EPHEMERAL;
    options.on_warning = note_fallback;
    options.user_data = fallback;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, trial_config, &options, err));
    int r = feature ? hutch_sandbox_start(sandbox, NULL, NULL, err) : run_probe(sandbox, err);
    int destroyed = hutch_sandbox_destroy(sandbox, 0, NULL, r < 0 ? NULL : err);
    return r < 0 ? r : destroyed;
}

static void report(hutch_check_fn visit, void *user_data, const char *name, const char *detail,
                   bool passed)
{
    visit(user_data,
          &(hutch_check){ .name = name, .detail = detail, .passed = passed, .required = true });
}

static void check_features(const hutch_config *config, const struct hutch__engine *engine,
                           hutch_check_fn visit, void *user_data)
{
    for (const struct hutch__feature_check *feature = engine->feature_checks;
         feature && feature->name; feature++) {
        HUTCH_AUTO(hutch_error) problem = NULL;
        bool passed = try_sandbox(config, engine, feature, NULL, &problem) == 0;
        hutch_check check = { .name = feature->name,
                              .detail = passed ? feature->success : hutch_error_message(problem),
                              .passed = passed,
                              .required = feature->required };
        visit(user_data, &check);
    }
}

int hutch_doctor(const hutch_config *config, hutch_check_fn visit, void *user_data,
                 hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__config_call(config, &spec, &call, &problem);
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    if (r < 0) {
        report(visit, user_data, "settings", hutch_error_message(problem), false);
        return 0;
    }
    report(visit, user_data, "engine", call.engine->name, true);
    report(visit, user_data, "state", call.home.text, true);
    call.user_data = user_data;
    call.engine->diagnose(&call, visit);

    HUTCH_AUTO(hutch_error) fallback = NULL;
    r = try_sandbox(config, call.engine, NULL, &fallback, &problem);
    if (fallback)
        visit(user_data, &(hutch_check){ .name = "link", .detail = hutch_error_message(fallback) });
    if (r < 0) {
        report(visit, user_data, "sandbox", hutch_error_message(problem), false);
        return 0;
    }
    report(visit, user_data, "sandbox",
           "started, echoed 3 MiB, ended a command on time and was destroyed", true);
    check_features(config, call.engine, visit, user_data);
    return 0;
}
