#include "engine/embedded/shim.h"

#include <assert.h>
#include <string.h>

#include "base/file.h"
#include "engine/embedded/restrictions.h"
#include "state/programs.h"
#include "wire/shim.h"

/* The shim's steps, and the descriptors that it inherits. */
struct command {
    struct hutch__words words;
    int fds[HUTCH_CHILD_FDS_MAX];
    size_t fd_count;
};

static void command_clear(struct command *command)
{
    hutch__words_clear(&command->words);
}

/* The installed copy is preferred, because AppArmor profiles attach by path. It is used only if it
 * has the same bytes as this library's copy, so a shim of another version is never run. */
static int locate_shim(const struct hutch__call *call, struct hutch__path *out, hutch_error **err)
{
    const struct hutch__program *shim = &hutch__program_shim;
    HUTCH_AUTO_BUF struct hutch__buf installed = { 0 };
    if (hutch__file_read(HUTCH_INSTALLED_SHIM, shim->size, &installed, NULL) == 0 &&
        installed.length == shim->size && memcmp(installed.data, shim->bytes, shim->size) == 0) {
        *out = hutch__path("%s", HUTCH_INSTALLED_SHIM);
        return 0;
    }
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(shim, call->home.text, &directory, err));
    *out = hutch__path("%s/%s", directory.text, shim->name);
    return 0;
}

/* The number that the shim will see for the next descriptor that is passed. */
static int next_fd_number(const struct command *command)
{
    return STDERR_FILENO + 1 + (int)command->fd_count;
}

/* Returns the number that the descriptor has in the shim. */
static int pass_fd(struct command *command, int fd)
{
    assert(command->fd_count < HUTCH_COUNT(command->fds));
    int number = next_fd_number(command);
    command->fds[command->fd_count++] = fd;
    return number;
}

static void add_step(struct command *command, const char *name)
{
    hutch__words_add(&command->words, "%s", name);
}

static void add_text(struct command *command, const char *field, const char *value)
{
    hutch__words_add(&command->words, "%s=%s", field, value);
}

static void add_number(struct command *command, const char *field, int value)
{
    hutch__words_add(&command->words, "%s=%d", field, value);
}

static int add_user_namespace(struct command *command, const struct hutch__identity *identity,
                              hutch_error **err)
{
    struct hutch__subordinate_ids ids;
    HUTCH_TRY(hutch__identity_find_subordinate_ids(identity, &ids, err));
    if (ids.has_one_id) {
        add_step(command, HUTCH_SHIM_MAP_OWN_ID);
        return 0;
    }
    add_step(command, HUTCH_SHIM_MAP_SUBORDINATE_IDS);
    add_text(command, "uid_mapper", ids.users.mapper.text);
    add_text(command, "first_uid", ids.users.first);
    add_text(command, "uid_count", ids.users.count);
    add_text(command, "gid_mapper", ids.groups.mapper.text);
    add_text(command, "first_gid", ids.groups.first);
    add_text(command, "gid_count", ids.groups.count);
    return 0;
}

static void add_user_bus(struct command *command, const struct hutch__identity *identity)
{
    add_step(command, HUTCH_SHIM_USE_USER_BUS);
    hutch__words_add(&command->words, "directory=" HUTCH_USER_RUNTIME_FORMAT, identity->root_uid);
}

static void add_pause(struct command *command, const struct hutch__shim_pause *pause,
                      uint64_t timeout_ms)
{
    add_step(command, HUTCH_SHIM_PAUSE);
    add_number(command, "link_fd", pass_fd(command, pause->link));
    add_number(command, "timeout_ms", (int)HUTCH_MIN(timeout_ms, INT_MAX));
}

static int add_job_steps(struct command *command, const struct hutch__call *call,
                         const struct hutch__shim_job *job, hutch_error **err)
{
    struct hutch__identity identity = job->identity ? *job->identity : hutch__identity_current();
    if (job->detach)
        add_step(command, HUTCH_SHIM_DETACH);
    if (job->as_root && identity.is_rootless)
        HUTCH_TRY(add_user_namespace(command, &identity, err));
    if (job->needs_user_bus)
        add_user_bus(command, &identity);
    if (job->steps)
        hutch__words_extend(&command->words, job->steps);
    if (job->pause)
        add_pause(command, job->pause, call->timeout_ms);
    if (job->last_steps)
        hutch__words_extend(&command->words, job->last_steps);
    return 0;
}

static int add_program(struct command *command, const char *const *argv, hutch_error **err)
{
    struct hutch__path program;
    if (!hutch__path_find_program(argv[0], &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "'%s' is not installed; install the package of that name", argv[0]);
    hutch__words_add(&command->words, "--");
    hutch__words_add(&command->words, "%s", program.text);
    for (size_t i = 1; argv[i]; i++)
        hutch__words_add(&command->words, "%s", argv[i]);
    return 0;
}

/* Writes the shim's path and its first step. That step closes every descriptor that is not passed
 * on purpose, so it can be written only once `command` holds all the other steps. */
static int add_shim_and_first_step(struct hutch__words *words, const struct hutch__call *call,
                                   const struct command *command, const char *directory,
                                   hutch_error **err)
{
    struct hutch__path shim;
    HUTCH_TRY(locate_shim(call, &shim, err));
    hutch__words_add(words, "%s", shim.text);
    hutch__words_add(words, HUTCH_SHIM_BEGIN);
    hutch__words_add(words, "parent=%d", getpid());
    hutch__words_add(words, "first_leaked_fd=%d", next_fd_number(command));
    hutch__words_add(words, "directory=%s", directory);
    return 0;
}

/* The shim reports a failed pause through its exit code, which this turns into a HUTCH_E code. */
static int fail_pause(const hutch_error *failure, hutch_error **err)
{
    int r = hutch_error_code(failure);
    int exit_code = hutch_error_exit_code(failure);
    if (exit_code == HUTCH_PAUSE_EXIT_STOPPED)
        r = HUTCH_ELINK_LOST;
    else if (exit_code == HUTCH_PAUSE_EXIT_BROKEN)
        r = HUTCH_EIN_USE;
    hutch__error_set(err, r, 0, "%s", hutch_error_message(failure));
    hutch__error_set_exit_code(err, exit_code);
    return r;
}

static int run_process(const struct hutch__shim_job *job, const struct hutch__subprocess *process,
                       hutch_error **err)
{
    if (!job->converse)
        return hutch__subprocess_run(process, err);
    HUTCH_AUTO_CHILD(shim);
    struct hutch__launch launch = { .argv = process->argv,
                                    .env = process->env,
                                    .fds = process->fds,
                                    .fd_count = process->fd_count,
                                    .interactive = true };
    HUTCH_TRY(hutch__child_start(&shim, &launch, err));
    HUTCH_TRY(job->converse(job->context, &shim, err));
    hutch__close(&shim.in);
    return hutch__subprocess_finish(&shim, process, err);
}

int hutch__shim_run(const struct hutch__call *call, const struct hutch__shim_job *job,
                    hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    /* The program's own descriptors come first, so that they have the numbers that it expects. */
    for (size_t i = 0; i < job->process.fd_count; i++)
        pass_fd(&command, job->process.fds[i]);
    HUTCH_TRY(add_job_steps(&command, call, job, err));
    if (job->process.argv)
        HUTCH_TRY(add_program(&command, job->process.argv, err));

    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(add_shim_and_first_step(&words, call, &command, job->directory, err));
    hutch__words_extend(&words, &command.words);
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    if (!argv)
        return hutch__fail_memory(err);

    struct hutch__subprocess process = job->process;
    process.argv = argv;
    process.fds = command.fds;
    process.fd_count = command.fd_count;
    HUTCH_AUTO(hutch_error) failure = NULL;
    if (run_process(job, &process, &failure) == 0)
        return 0;
    if (job->as_root)
        HUTCH_TRY(hutch__restrictions_explain(call, argv[0], failure, err));
    return job->pause ? fail_pause(failure, err) : hutch__error_copy(err, failure);
}

int hutch__shim_check_user_namespace(const struct hutch__call *call, hutch_error **err)
{
    if (!hutch__identity_current().is_rootless)
        return 0;
    struct hutch__shim_job job = {
        .process = { .name = "entering a user namespace",
                     .argv = (const char *[]){ "true", NULL },
                     .timeout_ms = call->timeout_ms,
                     .cancel = call->cancel },
        .directory = "/",
        .as_root = true,
    };
    return hutch__shim_run(call, &job, err);
}

int hutch__shim_give_to_caller(const struct hutch__call *call, const char *path, hutch_error **err)
{
    enum { TREE_TIMEOUT_FACTOR = 20 };
    struct hutch__shim_job job = {
        .process = { .name = "chown",
                     .argv = (const char *[]){ "chown", "-hR", "0:0", "--", path, NULL },
                     .timeout_ms = call->timeout_ms * TREE_TIMEOUT_FACTOR },
        .directory = "/",
        .as_root = true,
    };
    return hutch__shim_run(call, &job, err);
}
