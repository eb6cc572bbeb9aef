#include "base/process/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/fd.h"

#ifdef __APPLE__
#include <crt_externs.h>
/* On macOS, a shared library cannot refer to `environ` directly. */
#define environ (*_NSGetEnviron())
#endif

enum { ALL_FDS_MAX = 3 + HUTCH_CHILD_FDS_MAX };

char *const *hutch__environment(void)
{
    return environ;
}

/* `sources` become descriptors 0, 1, ... Returns an errno value. */
static int spawn(pid_t *pid, const struct hutch__launch *launch, const int *sources, size_t count)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
    /* macOS cannot create a pipe as close-on-exec in one step, so the child could inherit a pipe
     * that another thread has just made. This flag closes all but the listed descriptors. */
    flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#endif
    posix_spawnattr_setflags(&attributes, flags);

    /* The sources are first copied to numbers above the targets. Otherwise one dup2 could overwrite
     * the source of the next. */
    int moved[ALL_FDS_MAX];
    int failure = 0;
    for (size_t i = 0; i < count; i++) {
        moved[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, (int)count);
        /* EINVAL means that `count` itself is beyond this process's limit on open files. */
        if (!failure && moved[i] < 0)
            failure = errno == EINVAL ? EMFILE : errno;
        if (!failure)
            failure = posix_spawn_file_actions_adddup2(&actions, moved[i], (int)i);
    }
    if (!failure)
        failure =
            posix_spawn(pid, launch->argv[0], &actions, &attributes, (char *const *)launch->argv,
                        launch->env ? (char *const *)launch->env : hutch__environment());
    for (size_t i = 0; i < count; i++)
        hutch__close(&moved[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool open_channel(bool as_socket, int *ours, int *theirs)
{
    int ends[2];
    int r = as_socket ? hutch__socket_pair(ends) : hutch__pipe(ends);
    if (r < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return hutch__set_nonblocking(*ours) == 0;
}

static bool open_stdin(bool interactive, int *ours, int *theirs)
{
    if (interactive)
        return open_channel(true, ours, theirs);
    *theirs = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return *theirs >= 0;
}

int hutch__child_start(struct hutch__child *child, const struct hutch__launch *launch,
                       hutch_error **err)
{
    HUTCH_AUTO_CHILD(started);
    HUTCH_AUTO_CLOSE int in = -1;
    HUTCH_AUTO_CLOSE int out = -1;
    HUTCH_AUTO_CLOSE int errors = -1;
    if (!open_stdin(launch->interactive, &started.in, &in) ||
        !open_channel(launch->interactive, &started.out, &out) ||
        !open_channel(false, &started.errors, &errors))
        return hutch__fail_errno(err, "cannot run '%s'", launch->argv[0]);
    int sources[ALL_FDS_MAX] = { in, out, launch->merges_errors ? out : errors };
    for (size_t i = 0; i < launch->fd_count; i++)
        sources[3 + i] = launch->fds[i];
    pid_t pid = 0;
    int failure = spawn(&pid, launch, sources, 3 + launch->fd_count);
    if (failure) {
        hutch__error_set(err, HUTCH_EENGINE_UNAVAILABLE, failure, "cannot run '%s'",
                         launch->argv[0]);
        return HUTCH_EENGINE_UNAVAILABLE;
    }
    started.pid = pid;
    *child = hutch__child_take(&started);
    return 0;
}

void hutch__child_end(struct hutch__child *child, int wait_ms)
{
    hutch__close(&child->in);
    for (int ms = 0; child->pid && ms < wait_ms; ms++) {
        if (waitpid(child->pid, NULL, WNOHANG) != 0)
            child->pid = 0;
        else
            usleep(1000);
    }
    if (child->pid) {
        kill(-child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    child->pid = 0;
    hutch__close(&child->out);
    hutch__close(&child->errors);
}

void hutch__child_clear(struct hutch__child *child)
{
    hutch__child_end(child, 0);
}
