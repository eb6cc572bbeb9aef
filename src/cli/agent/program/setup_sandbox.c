#include "cli/agent/program/setup_sandbox.h"

#include <string.h>

#include "base/cancel.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/output.h"

enum { TRY_TIMEOUT_MS = 2 * 60 * 1000, SHOWN_OUTPUT_BYTES = 600, LOCK_PAUSE_MS = 100 };

/* These options decide which program a setup gives, so each choice has a directory of its own. */
#define IMAGE_KEYS "image seedCheckpointName entrypoint platform arch os rosetta"

/* The agent's own sandbox trusts the certificate authorities that the host trusts, because it has a
 * secret. A download behind a company's proxy needs those too, so this one gets an unused secret.
 */
static int add_host_trust(const struct session *session, hutch_config *config, hutch_error **err)
{
    if (!session->api.key_name)
        return 0;
    json_t *options = json_pack("{s[s+] s{ss}}", "secrets", "HUTCH_UNUSED@", session->api.host,
                                "secretValues", "HUTCH_UNUSED", "this secret has no use");
    return config_add(config, options, err);
}

int setup_sandbox_start(const struct session *session, json_t *options, hutch_sandbox **out,
                        hutch_error **err)
{
    json_auto_t *owned = options;
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(config_copy_only(session->config,
                               ENGINE_KEYS " " IMAGE_KEYS " user memory cpus network allowHosts "
                                           "allowPrivate dns dnsSearch",
                               &config, err));
    HUTCH_TRY(add_host_trust(session, config, err));
    HUTCH_TRY(config_add(config, HUTCH_TAKE(owned), err));
    hutch_sandbox_options callbacks = { .size = sizeof(callbacks),
                                        .flags = HUTCH_SANDBOX_EPHEMERAL,
                                        .on_progress = progress_show };
    HUTCH_TRY(hutch_sandbox_new(out, config, &callbacks, err));
    return hutch_sandbox_start(*out, NULL, session->call->cancel, err);
}

void setup_sandbox_end(hutch_sandbox **sandbox)
{
    if (*sandbox)
        hutch_sandbox_destroy(*sandbox, HUTCH_DESTROY_NOW, NULL, NULL);
    hutch_sandbox_free(HUTCH_TAKE(*sandbox));
}

/* On the image "host", the programs that the user's own PATH has found come first, as they do
 * outside. Any other image was chosen for its programs, so those come first. */
const char *launch_script(const struct session *session)
{
    if (session->has_host_image)
        return "PATH=$1:$PATH; shift; exec \"$@\"";
    return "PATH=$PATH:$1; shift; exec \"$@\"";
}

char *end_of_output(const hutch_result *result)
{
    size_t length;
    const char *output = hutch_result_output(result, HUTCH_STDOUT, &length);
    size_t skipped = length - HUTCH_MIN(length, (size_t)SHOWN_OUTPUT_BYTES);
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    for (const char *word = output + skipped; *(word += strspn(word, " \t\r\n"));) {
        size_t word_length = strcspn(word, " \t\r\n");
        hutch__buf_printf(&line, "%s", line.length ? " " : "");
        hutch__text_append_utf8(&line, word, word_length);
        word += word_length;
    }
    if (!line.length)
        hutch__buf_printf(&line, "exit code %d", hutch_result_exit_code(result));
    return hutch__buf_take(&line);
}

int setup_sandbox_try(const struct session *session, hutch_sandbox *sandbox, const char *bin,
                      const char *program, hutch_error **err)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", bin, program);
    if (!path)
        return hutch__fail_memory(err);
    hutch_exec_options options = {
        .size = sizeof(options),
        .flags = HUTCH_EXEC_MERGE_STDERR,
        .argv = (const char *const[]){ "sh", "-c", launch_script(session), "sh", bin, path,
                                       "--version", NULL },
        .timeout_ms = TRY_TIMEOUT_MS,
        .cancel = session->call->cancel,
    };
    HUTCH_AUTO(hutch_result) result = NULL;
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &options, &result, err));
    if (hutch_result_success(result))
        return 0;
    if (hutch_cancel_triggered(session->call->cancel))
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (hutch_result_killed(result) || hutch_result_oom_killed(result))
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "`%s --version` ran out of time or memory in the sandbox", program);
    HUTCH_AUTO_FREE char *output = end_of_output(result);
    return output ? hutch__fail(err, HUTCH_EUNSUPPORTED, "%s", output) : hutch__fail_memory(err);
}

int setup_directory(const struct session *session, const char *kind, const char *detail, char **out,
                    hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    char image_hash[HUTCH_CONFIG_HASH_SIZE];
    HUTCH_TRY(config_copy_only(session->config, IMAGE_KEYS, &config, err));
    HUTCH_TRY(hutch_config_hash(config, image_hash, err));
    HUTCH_AUTO_FREE char *key = hutch__text_format(
        "%s %s %s %s", session->engine, image_hash,
        hutch__json_string_or(session->user_options, "seedCheckpointName", ""), detail);
    if (key)
        *out = hutch__text_format("%s/%s/%.16s", session->agent_directory, kind,
                                  hutch__sha256(key, strlen(key)).text);
    return key && *out ? 0 : hutch__fail_memory(err);
}

int setup_lock(const struct session *session, const char *directory, int *out, hutch_error **err)
{
    /* The lock is beside the directory, where no sandbox can take it. */
    struct hutch__path path = hutch__path("%s.lock", directory);
    int r;
    while ((r = try_lock(path.text, out, err)) == HUTCH_EIN_USE) {
        progress_show(NULL, "waiting for another hutch to set up the agent", 0);
        HUTCH_TRY(hutch__cancel_sleep(session->call->cancel, LOCK_PAUSE_MS, err));
    }
    return r;
}
