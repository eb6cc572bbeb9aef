#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS declares none */

enum {
    TICK_MS = 200,
    OUTPUT_MAX = 32 << 20,
    ERRORS_MAX = 2048,
    CHILD_FDS_MAX = 2 + HUTCH_SUBPROCESS_FDS_MAX,
};

struct child {
    pid_t pid;
    int pipes[2]; /* its stdout and stderr */
    struct hutch__buf errors;
};

static void child_clear(struct child *child)
{
    if (child->pid > 0) {
        kill(-child->pid, SIGKILL);
        while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    hutch__close(&child->pipes[0]);
    hutch__close(&child->pipes[1]);
    hutch__buf_clear(&child->errors);
}

/* `sources` become descriptors 1, 2, ... Returns an errno value. */
static int spawn(pid_t *pid, const char *const *argv, const int *sources, size_t count)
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
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    /* Moved above the targets first, or one dup2 could overwrite the source of the next. */
    int moved[CHILD_FDS_MAX];
    int failure = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    for (size_t i = 0; i < count; i++) {
        moved[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, CHILD_FDS_MAX + 1);
        if (!failure)
            failure = moved[i] < 0
                          ? errno
                          : posix_spawn_file_actions_adddup2(&actions, moved[i], (int)i + 1);
    }
    if (!failure)
        failure = posix_spawn(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    for (size_t i = 0; i < count; i++)
        hutch__close(&moved[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static int child_start(struct child *child, const struct hutch__subprocess *process,
                       hutch_error **err)
{
    int sources[CHILD_FDS_MAX] = { -1, -1 };
    int failure = 0;
    for (size_t i = 0; i < 2 && !failure; i++) {
        int ends[2] = { -1, -1 };
        failure = hutch__pipe(ends) < 0 ? errno : 0;
        child->pipes[i] = ends[0];
        sources[i] = ends[1];
    }
    for (size_t i = 0; i < process->fd_count; i++)
        sources[2 + i] = process->fds[i];
    pid_t pid = 0;
    if (!failure)
        failure = spawn(&pid, process->argv, sources, 2 + process->fd_count);
    hutch__close(&sources[0]);
    hutch__close(&sources[1]);
    if (failure)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE, "cannot run '%s': %s", process->argv[0],
                           strerror(failure));
    child->pid = pid;
    return 0;
}

/* Returns whether anything happened on the pipes. */
static bool child_read(struct child *child, const struct hutch__subprocess *process, int wait_ms)
{
    struct pollfd watched[] = { { .fd = child->pipes[0], .events = POLLIN },
                                { .fd = child->pipes[1], .events = POLLIN },
                                { .fd = hutch__cancel_fd(process->cancel), .events = POLLIN } };
    if (poll(watched, HUTCH_COUNT(watched), wait_ms) <= 0)
        return false;
    for (size_t i = 0; i < 2; i++) {
        if (!watched[i].revents)
            continue;
        char chunk[16384];
        ssize_t got = read(child->pipes[i], chunk, sizeof(chunk));
        if (got == 0 || (got < 0 && errno != EINTR))
            hutch__close(&child->pipes[i]);
        else if (got > 0 && i == 1)
            hutch__buf_append_tail(&child->errors, chunk, (size_t)got, ERRORS_MAX);
        else if (got > 0 && process->output)
            hutch__buf_append(process->output, chunk, (size_t)got);
    }
    return watched[0].revents || watched[1].revents;
}

/* The last line says why. Go programs wrap it as `time=... level=fatal msg="..."`. */
static char *reason(struct hutch__buf *errors)
{
    while (errors->length && strchr("\n\r ", errors->data[errors->length - 1]))
        errors->data[--errors->length] = '\0';
    if (!errors->length)
        return NULL;
    char *line = strrchr(errors->data, '\n');
    line = line ? line + 1 : errors->data;
    char *quoted = strstr(line, " msg=\"");
    if (!quoted)
        return line;
    char *end = line;
    for (quoted += strlen(" msg=\""); *quoted && *quoted != '"'; quoted++) {
        if (*quoted == '\\' && (quoted[1] == '"' || quoted[1] == '\\'))
            quoted++;
        *end++ = *quoted;
    }
    *end = '\0';
    return line;
}

static int judge(struct child *child, const char *name, int status, hutch_error **err)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return 0;
    const char *why = reason(&child->errors);
    if (why && hutch__text_starts_with(why, name))
        return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s", why);
    if (why)
        return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s failed: %s", name, why);
    if (WIFSIGNALED(status))
        return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s was killed by signal %d", name,
                           WTERMSIG(status));
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s exited with %d and gave no reason", name,
                       WEXITSTATUS(status));
}

static int fail_deadline(const struct hutch__subprocess *process, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf span = { 0 };
    hutch__text_append_duration(&span, process->timeout_ms);
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "%s did not answer within %s and was killed; on a slow machine, raise "
                       "HUTCH_ENGINE_TIMEOUT",
                       process->name, hutch__buf_text(&span));
}

int hutch__subprocess_run(const struct hutch__subprocess *process, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(process->cancel, err));
    HUTCH_CLEANUP(child_clear) struct child child = { .pipes = { -1, -1 } };
    HUTCH_TRY(child_start(&child, process, err));

    uint64_t last_tick = hutch__now_ms();
    uint64_t last_turn = last_tick;
    uint64_t waited_ms = 0;
    int status = 0;
    for (long pause_us = 50; child.pid;) {
        bool open = child.pipes[0] >= 0 || child.pipes[1] >= 0;
        if (!open) {
            /* The pipes close a moment before the exit can be seen. */
            nanosleep(&(struct timespec){ .tv_nsec = pause_us * 1000 }, NULL);
            pause_us = HUTCH_MIN(pause_us * 2, 20000);
        }
        /* Quiet pipes may be held open by a daemon that the program left behind. */
        if (!open || !child_read(&child, process, TICK_MS)) {
            pid_t ended = waitpid(child.pid, &status, WNOHANG);
            child.pid = ended ? 0 : child.pid;
            if (ended < 0)
                return hutch__fail(err, HUTCH_ESYSTEM,
                                   "the exit status of %s was lost; a program that uses libhutch "
                                   "must not ignore SIGCHLD or reap children that are not its own",
                                   process->name);
        }
        HUTCH_TRY(hutch__cancel_check(process->cancel, err));
        if (process->output && process->output->length > OUTPUT_MAX)
            return hutch__fail(err, HUTCH_ELIMIT, "%s printed more than %d MiB", process->name,
                               OUTPUT_MAX >> 20);
        uint64_t now = hutch__now_ms();
        /* A turn takes longer than this only if we were suspended, which is not the program's
         * fault. */
        waited_ms += HUTCH_MIN(now - last_turn, TICK_MS + 1);
        last_turn = now;
        if (process->tick && now >= last_tick + TICK_MS) {
            last_tick = now;
            if (process->tick(process->context))
                waited_ms = 0;
        }
        if (child.pid && waited_ms >= process->timeout_ms)
            return fail_deadline(process, err);
    }
    for (int i = 0; i < 64 && child_read(&child, process, 0); i++)
        continue;
    if (process->output && process->output->failed)
        return hutch__fail_memory(err);
    return judge(&child, process->name, status, err);
}
