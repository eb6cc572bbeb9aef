#include "programs/guest/startup/main_verbs.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/startup/workdir.h"
#include "wire/main_process.h"

enum { DIRECTORY_WAIT_MS = 20000, POLL_US = 5000 };

void exec_or_exit(char **program)
{
    execvp(program[0], program);
    bool is_missing = errno == ENOENT;
    dprintf(STDERR_FILENO, "%.200s: %s\n", program[0], is_missing ? "not found" : strerror(errno));
    _exit(is_missing ? 127 : 126);
}

/* An image can name another signal than TERM for its stop, and these are the ones in use. */
static bool asks_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGQUIT || signal == SIGHUP;
}

/* Without the engine's init this process is PID 1, and inherits every orphan. Returns whether
 * `child` was among those that had exited. */
static bool reap_children(pid_t child, int *exit_code)
{
    bool has_exited = false;
    int status;
    for (pid_t pid = waitpid(-1, &status, WNOHANG); pid > 0; pid = waitpid(-1, &status, WNOHANG)) {
        if (pid != child)
            continue;
        has_exited = true;
        *exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return has_exited;
}

/* Passes each signal on to the entrypoint. It returns only if that exited without being asked. */
static int run_entrypoint(char **program, const sigset_t *all_signals)
{
    pid_t child = fork();
    if (child < 0)
        die("cannot start the entrypoint: %s\n", strerror(errno));
    if (child == 0) {
        sigprocmask(SIG_UNBLOCK, all_signals, NULL);
        exec_or_exit(program);
    }
    bool is_stopping = false;
    int exit_code = 0;
    while (!reap_children(child, &exit_code)) {
        int signal = sigwaitinfo(all_signals, NULL);
        if (signal > 0 && signal != SIGCHLD)
            kill(child, signal);
        is_stopping = is_stopping || asks_to_stop(signal);
    }
    if (is_stopping)
        _exit(exit_code);
    return exit_code;
}

void idle_verb_run(char **argv)
{
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, NULL);
    prctl(PR_SET_NAME, argv[2] ? "hutch-main" : "hutch-idle");
    if (argv[2]) {
        dprintf(STDERR_FILENO, "\n" HUTCH_ENTRYPOINT_EXITED "%d\n",
                run_entrypoint(argv + 2, &all_signals));
        /* The shorter command line tells proc_has_idle_process() that the entrypoint has gone. */
        argv[2] = NULL;
        execv(argv[0], argv);
    }
    int unused;
    do
        reap_children(0, &unused);
    while (!asks_to_stop(sigwaitinfo(&all_signals, NULL)));
    _exit(0);
}

void within_verb_run(const char *directory, char **program)
{
    /* If only root can make it, the host has that done by `guest own`. */
    uint64_t deadline = hutch__now_ms() + DIRECTORY_WAIT_MS;
    while (!workdir_make(directory, geteuid(), getegid())) {
        if (errno != EACCES || hutch__now_ms() >= deadline)
            workdir_die(directory);
        usleep(POLL_US);
    }
    if (chdir(directory) < 0)
        die("cannot enter workingDir '%s': %s\n", directory, strerror(errno));
    exec_or_exit(program);
}
