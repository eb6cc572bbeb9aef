#include "programs/guest/process/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "programs/guest/core/defaults.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/files/file_worker.h"
#include "programs/guest/process/program.h"

/* A line too long for an argument is read from this descriptor, which the line itself closes. */
enum { SCRIPT_FD = 9 };
static const char script_line[] = ". /proc/self/fd/9";
static const char script_prefix[] = "exec 9<&-;";

struct plan {
    const struct launch *launch;
    struct hutch__exec_body body;
    struct account other_account;
    const struct account *account;
    char **words; /* PROGRAM_SPARE_WORDS, then argv */
    char **env;
    int script_fd;
    pid_t keeper;
    volatile struct launch_state *state;
    /* The child shares our memory until it execs, and leaves these. */
    volatile enum hutch__failure failure;
    char *message;
};

#define plan_fail(plan, kind, ...)                                                                 \
    (snprintf((plan)->message, LAUNCH_MESSAGE_SIZE, __VA_ARGS__), (plan)->failure = (kind), false)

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

static bool fail_no_room(struct plan *plan)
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

/* A hash table of the variables so far, so that thousands of them take linear time. */
struct env_builder {
    char **entries;
    size_t count;
    char ***slots; /* each is NULL, or points into `entries` */
    size_t slot_count;
};

/* Takes the place of an earlier variable of the same name. */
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

static bool plan_environment(struct plan *plan)
{
    struct hutch__strings layers[] = { defaults.env, plan->body.env };
    size_t most = (size_t)layers[0].count + layers[1].count + 4;
    size_t slot_count = 2 * most + 1;
    HUTCH_AUTO_FREE char ***slots = calloc(slot_count, sizeof(*slots));
    plan->env = calloc(most, sizeof(*plan->env));
    if (!slots || !plan->env)
        return fail_no_room(plan);
    struct env_builder env = { .entries = plan->env, .slots = slots, .slot_count = slot_count };
    env_put(&env, plan->account->home_entry);
    if (plan->launch->flags & HUTCH_EXEC_WIRE_TERMINAL) {
        env_put(&env, "TERM=xterm-256color");
        env_put(&env, "LANG=C.UTF-8");
    }
    for (size_t layer = 0; layer < HUTCH_COUNT(layers); layer++)
        for (uint32_t i = 0; i < layers[layer].count; i++)
            env_put(&env, hutch__read_string(&layers[layer].items));
    return true;
}

static bool plan_script(struct plan *plan, char **line)
{
    HUTCH_AUTO_CLOSE int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s%s", script_prefix, *line) < 0 ||
        (plan->script_fd = fcntl(fd, F_DUPFD_CLOEXEC, SCRIPT_FD + 1)) < 0)
        return fail_no_room(plan);
    *line = (char *)script_line;
    return true;
}

static bool plan_words(struct plan *plan)
{
    struct hutch__strings argv = plan->body.argv;
    plan->words = calloc(PROGRAM_SPARE_WORDS + (size_t)argv.count + 1, sizeof(*plan->words));
    if (!plan->words)
        return fail_no_room(plan);
    char **words = plan->words + PROGRAM_SPARE_WORDS;
    for (uint32_t i = 0; i < argv.count; i++)
        words[i] = (char *)hutch__read_string(&argv.items);
    if (!words[0])
        return plan_fail(plan, HUTCH_FAILURE_INVALID, "the exec request has no command");
    bool is_line = plan->launch->flags & HUTCH_EXEC_WIRE_SHELL;
    return !is_line || strlen(words[0]) < HUTCH_WORD_MAX || plan_script(plan, words);
}

static bool plan_account(struct plan *plan)
{
    plan->account = *plan->body.user ? &plan->other_account : &defaults.account;
    if (*plan->body.user && !account_resolve(&plan->other_account, plan->body.user, plan->message,
                                             LAUNCH_MESSAGE_SIZE)) {
        plan->failure = HUTCH_FAILURE_INVALID;
        plan->state->reason = HUTCH_REASON_UNKNOWN_USER;
        return false;
    }
    /* Or opening /dev/stdout, which reopens the pipe or terminal, would be refused to this user. */
    const struct launch *launch = plan->launch;
    if (plan->account->uid == defaults.guest_uid ||
        (launch->flags & HUTCH_EXEC_WIRE_TERMINAL &&
         fchown(launch->fds[LAUNCH_STDIN], plan->account->uid, (gid_t)-1) == 0))
        return true;
    for (int i = launch->flags & HUTCH_EXEC_WIRE_STDIN ? 0 : 1; i <= LAUNCH_STDERR; i++)
        fchmod(launch->fds[i], 0666);
    return true;
}

static bool enter(struct plan *plan, const char *directory)
{
    if (chdir(directory) == 0)
        return true;
    plan->state->reason = HUTCH_REASON_BAD_CWD;
    return plan_fail(plan, HUTCH_FAILURE_INVALID,
                     "cannot enter the directory '%.300s' (%s); create it, or give another cwd",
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
    return (*cwd == '/' || enter(plan, defaults.cwd)) && (!*cwd || enter(plan, cwd));
}

static void child_claim(const struct plan *plan)
{
    plan->state->pid = getpid();
    /* A guest that saw its keeper die with no pid may have given the command to another. */
    __sync_synchronize();
    if (getppid() != plan->keeper)
        kill(getpid(), SIGKILL);
}

/* Runs after vfork: no allocation, and no return. */
static _Noreturn void child_run(struct plan *plan)
{
    child_claim(plan);
    if (!child_prepare(plan))
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char **argv = plan->words + PROGRAM_SPARE_WORDS;
    int complaints = plan->launch->fds[LAUNCH_STDERR];
    int code = plan->launch->flags & HUTCH_EXEC_WIRE_SHELL
                   ? program_run_line(argv, plan->env, complaints)
                   : program_run(argv, plan->env, complaints, &plan->state->start);
    plan->state->start = PROGRAM_NOT_STARTED;
    if (code == PROGRAM_NO_SHELL)
        (void)plan_fail(plan, HUTCH_FAILURE_NO_SHELL,
                        "the image has no sh to run a shell line; give the command as an argv");
    _exit(code);
}

/* A worker shares no memory with its keeper, so it explains a failure on stderr. */
static pid_t fork_worker(struct plan *plan)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    child_claim(plan);
    if (child_prepare(plan))
        _exit(file_worker_run(plan->words + PROGRAM_SPARE_WORDS, &plan->state->reason));
    dprintf(STDERR_FILENO, "%s", plan->message);
    _exit((int)plan->failure);
}

static void spawn(struct plan *plan)
{
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork): posix_spawn() cannot change
     * user, and the keeper has one thread and no signal handlers. */
    pid_t child = plan->launch->flags & LAUNCH_FILE_WORKER ? fork_worker(plan) : vfork();
    if (child == 0)
        child_run(plan);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    if (child < 0)
        fail_no_room(plan);
    else
        plan->state->pid = child;
}

enum hutch__failure launch_run(const struct launch *launch, volatile struct launch_state *state,
                               char message[LAUNCH_MESSAGE_SIZE])
{
    struct plan plan = { .launch = launch, .script_fd = -1, .keeper = getpid(), .state = state };
    plan.message = message;
    struct hutch__reader in;
    HUTCH_AUTO_FREE char *body = body_load(launch->fds[LAUNCH_BODY], &in);
    if (!body)
        fail_no_room(&plan);
    else if (!hutch__exec_body_read(&in, &plan.body))
        (void)plan_fail(&plan, HUTCH_FAILURE_INVALID, "the exec request is malformed");
    else if (plan_account(&plan) && plan_environment(&plan) && plan_words(&plan))
        spawn(&plan);
    hutch__close(&plan.script_fd);
    free(plan.words);
    free(plan.env);
    return plan.failure;
}
