#include "cli/agent/program/install.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/process/words.h"
#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/agent/program/setup_sandbox.h"
#include "cli/agent/refusals.h"
#include "cli/output.h"

enum {
    INSTALL_TIMEOUT_MS = 30 * 60 * 1000,
    EXIT_COMMAND_NOT_FOUND = 127,
    VERSION_DIGITS = 8,
};

/* Its arguments are the new version's directory and the agent's `install`. The current version
 * stays, because an agent may be running it. */
static const char install_script[] =
    "cd " PROGRAM_MOUNT " || exit\n"
    "for old in version-*; do [ \"$old\" = \"$(readlink current)\" ] || rm -rf \"$old\"; done\n"
    "umask 022; export PREFIX=$1; mkdir \"$PREFIX\" && cd && exec sh -c \"$2\"\n";

struct installation {
    const struct session *session;
    const char *directory;
    char version[sizeof("version-") + VERSION_DIGITS];
    char prefix[sizeof(PROGRAM_MOUNT "/version-") + VERSION_DIGITS];
};

/* `image` is NULL for that of the agent's own sandbox. */
static int start_installer(const struct installation *installation, const char *image,
                           hutch_sandbox **out, hutch_error **err)
{
    json_t *options = json_pack("{s{ss}}", "volumes", installation->directory, PROGRAM_MOUNT);
    if (image)
        hutch__json_merge(
            &options, json_pack("{ss sn sn}", "image", image, "seedCheckpointName", "entrypoint"));
    return setup_sandbox_start(installation->session, options, out, err);
}

/* It fails with HUTCH_ENOT_FOUND if the image lacks a program that the command needs. */
static int run_installer(const struct installation *installation, hutch_sandbox *sandbox,
                         hutch_error **err)
{
    const struct session *session = installation->session;
    HUTCH_AUTO_WORDS(variables);
    size_t i;
    json_t *variable;
    json_array_foreach(session->agent.install_variables, i, variable) {
        const char *name = json_string_value(variable);
        if (getenv(name))
            hutch__words_add(&variables, "%s=%s", name, getenv(name));
    }
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    if (!env)
        return hutch__fail_memory(err);
    hutch_exec_options options = {
        .size = sizeof(options),
        .flags = HUTCH_EXEC_MERGE_STDERR,
        .argv = (const char *const[]){ "sh", "-c", install_script, "sh", installation->prefix,
                                       session->agent.install, NULL },
        .env = env,
        .timeout_ms = INSTALL_TIMEOUT_MS,
        .cancel = session->call->cancel,
    };
    HUTCH_AUTO(hutch_result) result = NULL;
    progress_show(NULL, "installing", 0);
    HUTCH_TRY(hutch_sandbox_exec(sandbox, &options, &result, err));
    if (hutch_result_success(result))
        return 0;
    if (hutch_cancel_triggered(session->call->cancel))
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (hutch_result_timed_out(result))
        return hutch__fail(err, HUTCH_EDEADLINE, "it took more than %d minutes",
                           INSTALL_TIMEOUT_MS / 60000);
    json_auto_t *refusals = NULL;
    if (refusals_read(sandbox, "", &refusals, NULL) == 0)
        refusals_print(refusals);
    HUTCH_AUTO_FREE char *output = end_of_output(result);
    if (!output)
        return hutch__fail_memory(err);
    bool lacks_program = hutch_result_exit_code(result) == EXIT_COMMAND_NOT_FOUND;
    return hutch__fail(err, lacks_program ? HUTCH_ENOT_FOUND : HUTCH_EIMAGE, "%s", output);
}

/* An image such as python:3 has no npm. The agent may still run in it, once it has been installed
 * in the image that its file names. */
static int install_in_either_image(const struct installation *installation, hutch_sandbox *sandbox,
                                   hutch_error **err)
{
    const struct session *session = installation->session;
    const char *own_image = session->agent.image;
    bool has_own_image =
        !json_object_get(session->user_options, "seedCheckpointName") &&
        strcmp(hutch__json_string_or(session->user_options, "image", own_image), own_image) == 0;
    int r = run_installer(installation, sandbox, err);
    if (r != HUTCH_ENOT_FOUND || has_own_image)
        return r;
    hutch__error_clear(err);
    notice("the sandbox's image lacks a program that installs %s, so that is done in %s",
           session->agent.title, own_image);
    AUTO_SETUP_SANDBOX other = NULL;
    HUTCH_TRY(start_installer(installation, own_image, &other, err));
    return run_installer(installation, other, err);
}

static int install_and_try(const struct installation *installation, hutch_error **err)
{
    const struct session *session = installation->session;
    AUTO_SETUP_SANDBOX sandbox = NULL;
    HUTCH_TRY(start_installer(installation, NULL, &sandbox, err));
    HUTCH_TRY(install_in_either_image(installation, sandbox, err));
    int r = setup_sandbox_try(session, sandbox, hutch__path("%s/bin", installation->prefix).text,
                              session->agent.program, err);
    if (r != HUTCH_EUNSUPPORTED)
        return r;
    return hutch__wrap(err, r, "it needs another --image, because it does not run in this one");
}

static int make_current(const struct installation *installation, hutch_error **err)
{
    struct hutch__path next = hutch__path("%s/next", installation->directory);
    unlink(next.text);
    /* A power cut must not leave `current` on files that never reached the disk. */
    sync();
    if (symlink(installation->version, next.text) < 0 ||
        rename(next.text, hutch__path("%s/current", installation->directory).text) < 0)
        return hutch__fail_errno(err, "cannot write to '%s'", installation->directory);
    return 0;
}

static bool is_installed(const char *directory)
{
    struct stat status;
    return lstat(hutch__path("%s/current", directory).text, &status) == 0;
}

static int install(const struct session *session, const char *directory, hutch_error **err)
{
    HUTCH_TRY(make_writable_volume(directory, err));
    HUTCH_AUTO_CLOSE int lock = -1;
    HUTCH_TRY(setup_lock(session, directory, &lock, err));
    if (is_installed(directory) && !session->call->updates_agent)
        return 0;
    notice("installing %s for sandboxes; later runs reuse it, unless you give --update",
           session->agent.title);
    struct installation installation = { .session = session, .directory = directory };
    struct hutch__hex digits;
    HUTCH_TRY(hutch__random_hex(&digits, VERSION_DIGITS, err));
    snprintf(installation.version, sizeof(installation.version), "version-%.*s", VERSION_DIGITS,
             digits.text);
    snprintf(installation.prefix, sizeof(installation.prefix), PROGRAM_MOUNT "/%s",
             installation.version);
    HUTCH_TRY(install_and_try(&installation, err));
    return make_current(&installation, err);
}

int install_use(struct session *session, hutch_error **err)
{
    const struct agent *agent = &session->agent;
    if (!agent->install)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "this machine has no copy of '%s' that runs in the sandbox; put one on "
                           "PATH, or add 'install' to the agent's file",
                           agent->program);
    HUTCH_AUTO_FREE char *directory = NULL;
    HUTCH_TRY(setup_directory(session, "installed", agent->install, &directory, err));
    if (!is_installed(directory) || session->call->updates_agent) {
        int r = install(session, directory, err);
        if (r < 0)
            return hutch__wrap(err, r, "cannot install %s", agent->title);
    }
    return config_add(session->config,
                      json_pack("{s{ss}}", "volumes", directory, PROGRAM_MOUNT ":ro"), err);
}
