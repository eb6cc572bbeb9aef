#include "programs/guest/process/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/path.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/files/file_worker.h"
#include "programs/guest/machine/machine.h"
#include "programs/guest/machine/users.h"
#include "wire/machine.h"

/* A shell line that is too long for one argument is put in a memory file, which sh sources from
 * this descriptor. The file begins with `script_prefix`, which closes the descriptor again. */
enum { SCRIPT_FD = 9 };
static const char script_line[] = ". /proc/self/fd/9";
static const char script_prefix[] = "exec 9<&-;";

/* A plan holds all that the keeper's child needs to execute a command. The keeper prepares it
 * before vfork(), because the child must not allocate. */
struct plan {
    const struct launch *launch;
    struct hutch__exec_body body;
    struct account other_account;
    const struct account *account;
    char **words; /* argv begins after PROGRAM_SPARE_WORDS slots. */
    char **env;
    char *expanded_paths[1 + FILE_WORKER_PATHS_MAX]; /* These had a "~", and the plan owns them. */
    size_t expanded_count;
    int script_fd;
    pid_t keeper;
    volatile struct launch_state *state;
    /* The child shares our memory until it execs, and reports a failure in these two fields. */
    volatile enum hutch__failure failure;
    char *message;
};

/* Records a failure. It always returns false, so that a caller can `return plan_fail(...)`. */
static HUTCH_PRINTF(3, 4) bool plan_fail(struct plan *plan, enum hutch__failure failure,
                                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plan->message, LAUNCH_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    plan->failure = failure;
    return false;
}

bool launch_is_complete(const struct launch *launch)
{
    for (size_t i = 0; i < LAUNCH_FD_COUNT; i++)
        if (launch->fds[i] < 0)
            return false;
    return true;
}

void launch_close(struct launch *launch)
{
    for (size_t i = 0; i < LAUNCH_FD_COUNT; i++)
        hutch__close(&launch->fds[i]);
}

static bool fail_out_of_resources(struct plan *plan)
{
    if (errno == EMFILE) {
        descriptors_explain_limit(plan->message, LAUNCH_MESSAGE_SIZE);
        plan->failure = HUTCH_FAILURE_LIMIT;
        return false;
    }
    return plan_fail(plan, HUTCH_FAILURE_LIMIT,
                     "the sandbox cannot start a process (%s); end some of those in it",
                     strerror(errno));
}

/* The variables are kept in a hash table, so that thousands of them take linear time. */
struct env_builder {
    char **entries;
    size_t count;
    char ***slots; /* Each slot is NULL, or points into `entries`. */
    size_t slot_count;
};

/* The entry replaces an earlier variable of the same name. */
static void env_put(struct env_builder *env, const char *entry)
{
    size_t name_length = strcspn(entry, "=") + 1;
    size_t hash = 0;
    for (size_t i = 0; i < name_length; i++)
        hash = hash * 1000003 + (unsigned char)entry[i];
    size_t slot = hash % env->slot_count;
    while (env->slots[slot] && strncmp(*env->slots[slot], entry, name_length) != 0)
        slot = (slot + 1) % env->slot_count;
    if (!env->slots[slot])
        env->slots[slot] = &env->entries[env->count++];
    *env->slots[slot] = (char *)entry;
}

static bool prepare_environment(struct plan *plan)
{
    struct hutch__strings layers[] = { guest.default_env, plan->body.env };
    const char *const defaults[] = {
        plan->account->home_entry,
        plan->account->user_entry,
        plan->account->shell_entry,
        ("LANG=" HUTCH_DEFAULT_LANG),
        plan->launch->flags & HUTCH_EXEC_WIRE_TERMINAL ? "TERM=xterm-256color" : NULL,
        guest.git_variable,
    };
    size_t entries_max = HUTCH_COUNT(defaults) + layers[0].count + layers[1].count + 1;
    size_t slot_count = 2 * entries_max + 1;
    HUTCH_AUTO_FREE char ***slots = calloc(slot_count, sizeof(*slots));
    plan->env = calloc(entries_max, sizeof(*plan->env));
    if (!slots || !plan->env)
        return fail_out_of_resources(plan);
    struct env_builder env = { .entries = plan->env, .slots = slots, .slot_count = slot_count };
    for (size_t i = 0; i < HUTCH_COUNT(defaults); i++)
        if (defaults[i] && *defaults[i])
            env_put(&env, defaults[i]);
    for (size_t layer = 0; layer < HUTCH_COUNT(layers); layer++)
        for (uint32_t i = 0; i < layers[layer].count; i++)
            env_put(&env, hutch__read_string(&layers[layer].items));
    return true;
}

static bool move_line_to_script(struct plan *plan, char **line)
{
    HUTCH_AUTO_CLOSE int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s%s", script_prefix, *line) < 0)
        return fail_out_of_resources(plan);
    plan->script_fd = fcntl(fd, F_DUPFD_CLOEXEC, SCRIPT_FD + 1);
    if (plan->script_fd < 0)
        return fail_out_of_resources(plan);
    *line = (char *)script_line;
    return true;
}

static bool prepare_argv(struct plan *plan)
{
    struct hutch__strings argv = plan->body.argv;
    plan->words = calloc(PROGRAM_SPARE_WORDS + (size_t)argv.count + 1, sizeof(*plan->words));
    if (!plan->words)
        return fail_out_of_resources(plan);
    char **words = plan->words + PROGRAM_SPARE_WORDS;
    for (uint32_t i = 0; i < argv.count; i++)
        words[i] = (char *)hutch__read_string(&argv.items);
    if (!words[0])
        return plan_fail(plan, HUTCH_FAILURE_INVALID, "the exec request has no command");
    bool is_line = plan->launch->flags & HUTCH_EXEC_WIRE_SHELL;
    if (is_line && strlen(words[0]) >= HUTCH_WORD_MAX)
        return move_line_to_script(plan, words);
    return true;
}

/* Replaces a first part "~" with the HOME that the command gets, as its shell would. */
static bool expand_home(struct plan *plan, const char **path)
{
    const char *rest = hutch__path_after_home(*path);
    if (!rest)
        return true;
    const char *home = "";
    for (char **entry = plan->env; *entry; entry++)
        if (strncmp(*entry, "HOME=", strlen("HOME=")) == 0)
            home = *entry + strlen("HOME=");
    if (*home != '/')
        return plan_fail(plan, HUTCH_FAILURE_INVALID,
                         "'~' stands for HOME, which is not an absolute path; give a full path");
    char *expanded;
    if (asprintf(&expanded, "%s%s", home, rest) < 0)
        return fail_out_of_resources(plan);
    plan->expanded_paths[plan->expanded_count++] = expanded;
    *path = expanded;
    return true;
}

static bool prepare_paths(struct plan *plan)
{
    if (!(plan->launch->flags & HUTCH_EXEC_WIRE_HOME))
        return true;
    char **words = plan->words + PROGRAM_SPARE_WORDS;
    size_t path_count =
        plan->launch->flags & LAUNCH_FILE_WORKER ? file_worker_count_paths(words) : 0;
    for (size_t i = 1; i <= path_count; i++)
        if (!expand_home(plan, (const char **)&words[i]))
            return false;
    return expand_home(plan, &plan->body.cwd);
}

/* A command that opens /dev/stdout reopens its pipe or terminal, and the kernel then checks the
 * permissions. The guest created them, so it has to give access to a command of another user. */
static void share_stdio_with(const struct launch *launch, uid_t uid)
{
    if (launch->flags & HUTCH_EXEC_WIRE_TERMINAL &&
        fchown(launch->fds[LAUNCH_STDIN], uid, (gid_t)-1) == 0)
        return;
    if (launch->flags & HUTCH_EXEC_WIRE_STDIN)
        fchmod(launch->fds[LAUNCH_STDIN], 0666);
    fchmod(launch->fds[LAUNCH_STDOUT], 0666);
    fchmod(launch->fds[LAUNCH_STDERR], 0666);
}

static bool prepare_account(struct plan *plan)
{
    plan->account = &default_account;
    if (*plan->body.user) {
        if (!account_resolve(&plan->other_account, plan->body.user, plan->message,
                             LAUNCH_MESSAGE_SIZE)) {
            plan->failure = HUTCH_FAILURE_INVALID;
            plan->state->reason = HUTCH_REASON_UNKNOWN_USER;
            return false;
        }
        if (guest.uid == 0)
            user_complete(&plan->other_account);
        plan->account = &plan->other_account;
    }
    if (plan->account->uid != guest.uid)
        share_stdio_with(plan->launch, plan->account->uid);
    return true;
}

static bool enter_directory(struct plan *plan, const char *directory)
{
    if (chdir(directory) == 0)
        return true;
    plan->state->reason = HUTCH_REASON_BAD_CWD;
    return plan_fail(plan, HUTCH_FAILURE_INVALID,
                     "cannot enter the directory '%.300s' (%s); give a cwd that is a directory "
                     "which the user may enter",
                     directory, strerror(errno));
}

static bool child_prepare(struct plan *plan)
{
    setsid();
    for (int fd = 0; fd <= LAUNCH_STDERR; fd++)
        dup2(plan->launch->fds[fd], fd);
    if (plan->launch->flags & HUTCH_EXEC_WIRE_TERMINAL) {
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
        dup2(STDIN_FILENO, STDERR_FILENO);
    }
    if (plan->script_fd >= 0)
        dup2(plan->script_fd, SCRIPT_FD);
    if (!account_assume(plan->account, plan->message, LAUNCH_MESSAGE_SIZE)) {
        plan->failure = HUTCH_FAILURE_INVALID;
        return false;
    }
    const char *cwd = plan->body.cwd;
    /* A relative cwd starts at the sandbox's working directory. */
    if (*cwd != '/' && !enter_directory(plan, guest.default_cwd))
        return false;
    return !*cwd || enter_directory(plan, cwd);
}

static void child_publish_pid(const struct plan *plan)
{
    plan->state->pid = getpid();
    /* If the guest saw the keeper die before the pid was set, it may have given the command to
     * another keeper. The command must not run twice, so an orphaned child kills itself. */
    __sync_synchronize();
    if (getppid() != plan->keeper)
        kill(getpid(), SIGKILL);
}

/* This runs after vfork, so it must neither allocate nor return. */
static _Noreturn void child_run(struct plan *plan)
{
    child_publish_pid(plan);
    if (!child_prepare(plan))
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char **argv = plan->words + PROGRAM_SPARE_WORDS;
    int error_fd = plan->launch->fds[LAUNCH_STDERR];
    int code = plan->launch->flags & HUTCH_EXEC_WIRE_SHELL
                   ? program_run_line(argv, plan->env, error_fd)
                   : program_run(argv, plan->env, error_fd, &plan->state->start);
    plan->state->start = PROGRAM_NOT_STARTED;
    if (code == PROGRAM_NO_SHELL)
        plan_fail(plan, HUTCH_FAILURE_NO_SHELL,
                  "the image has no sh to run a shell line; give the command as an argv");
    _exit(code);
}

/* A file worker is made with fork() and not vfork(), so it cannot write to its keeper's `message`.
 * It explains a failure on stderr. */
static pid_t fork_worker(struct plan *plan)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    child_publish_pid(plan);
    if (child_prepare(plan))
        _exit(file_worker_run(plan->words + PROGRAM_SPARE_WORDS, &plan->state->reason));
    dprintf(STDERR_FILENO, "%s", plan->message);
    _exit((int)plan->failure);
}

static void start_child(struct plan *plan)
{
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork): posix_spawn() cannot change
     * user, and the keeper has one thread and no signal handlers. */
    pid_t child = plan->launch->flags & LAUNCH_FILE_WORKER ? fork_worker(plan) : vfork();
    if (child == 0)
        child_run(plan);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    if (child < 0)
        fail_out_of_resources(plan);
    else
        plan->state->pid = child;
}

enum hutch__failure launch_run(const struct launch *launch, volatile struct launch_state *state,
                               char message[LAUNCH_MESSAGE_SIZE])
{
    struct plan plan = { .launch = launch, .script_fd = -1, .keeper = getpid(), .state = state };
    plan.message = message;
    /* An earlier command may have installed `ping`. */
    machine_unmark_ping();
    struct hutch__reader in;
    HUTCH_AUTO_FREE char *body = descriptor_read_file(launch->fds[LAUNCH_BODY], &in);
    if (!body)
        fail_out_of_resources(&plan);
    else if (!hutch__exec_body_read(&in, &plan.body))
        plan_fail(&plan, HUTCH_FAILURE_INVALID, "the exec request is malformed");
    else if (prepare_account(&plan) && prepare_environment(&plan) && prepare_argv(&plan) &&
             prepare_paths(&plan))
        start_child(&plan);
    for (size_t i = 0; i < plan.expanded_count; i++)
        free(plan.expanded_paths[i]);
    hutch__close(&plan.script_fd);
    free(plan.words);
    free(plan.env);
    return plan.failure;
}
