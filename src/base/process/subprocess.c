#include "base/process/subprocess.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    TICK_MS = 200,
    CANCEL_GRACE_MS = 5000,
    OUTPUT_MAX = 32 << 20,
    ERRORS_MAX = 2048,
    /* How many more reads are made after the program has exited. Without a limit, a daemon that it
     * left behind could keep us reading for ever. */
    FINAL_READS_MAX = 128,
};

struct run {
    struct hutch__child *child;
    const struct hutch__subprocess *process;
    struct hutch__buf *errors;
    size_t input_sent;
};

/* If `listener` is not NULL, its `on_output` gets the bytes too. */
static void read_into(int *fd, struct hutch__buf *buf, size_t limit,
                      const struct hutch__subprocess *listener)
{
    char chunk[8192];
    ssize_t got = read(*fd, chunk, sizeof(chunk));
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
        hutch__close(fd);
    else if (got > 0 && buf)
        hutch__buf_append_tail(buf, chunk, (size_t)got, limit);
    if (got > 0 && listener)
        listener->on_output(listener->context, chunk, (size_t)got);
}

/* Moves whatever is ready to and from the program, and returns whether it read anything. */
static bool transfer(struct run *run, int wait_ms)
{
    const struct hutch__subprocess *process = run->process;
    struct hutch__child *child = run->child;
    size_t unsent = process->input_length - run->input_sent;
    struct pollfd fds[] = { { .fd = child->out, .events = POLLIN },
                            { .fd = child->errors, .events = POLLIN },
                            { .fd = unsent ? child->in : -1, .events = POLLOUT },
                            { .fd = hutch__cancel_fd(process->cancel), .events = POLLIN } };
    if (poll(fds, HUTCH_COUNT(fds), wait_ms) <= 0)
        return false;
    if (fds[0].revents && process->on_output)
        read_into(&child->out, run->errors, ERRORS_MAX, process);
    else if (fds[0].revents)
        read_into(&child->out, process->output, OUTPUT_MAX + 1, NULL);
    if (fds[1].revents)
        read_into(&child->errors, run->errors, ERRORS_MAX, NULL);
    if (fds[2].revents) {
        ssize_t sent = send(child->in, process->input + run->input_sent, unsent, MSG_NOSIGNAL);
        /* An error other than EAGAIN means that the program has closed its stdin, so the rest of
         * the input is dropped. */
        if (sent >= 0)
            run->input_sent += (size_t)sent;
        else if (errno != EAGAIN)
            run->input_sent = process->input_length;
    }
    return fds[0].revents || fds[1].revents;
}

/* The last line of stderr says why a program failed. Go programs wrap it as `time=... level=fatal
 * msg="..."`. */
static char *last_error_line(struct hutch__buf *errors)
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

static int check_exit_status(const struct hutch__buf *errors, const char *name, int status,
                             hutch_error **err)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_append(&text, errors->data, errors->length);
    const char *why = last_error_line(&text);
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
    HUTCH_AUTO_BUF struct hutch__buf duration = { 0 };
    hutch__text_append_duration(&duration, process->timeout_ms);
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "%s did not answer within %s and was killed; on a slow machine, raise "
                       "HUTCH_ENGINE_TIMEOUT",
                       process->name, hutch__buf_text(&duration));
}

static int check_cancel(struct hutch__child *child, const struct hutch__subprocess *process,
                        hutch_error **err)
{
    int r = hutch__cancel_check(process->cancel, err);
    if (r < 0 && child->pid && process->cancel_signal) {
        kill(-child->pid, process->cancel_signal);
        hutch__child_end(child, CANCEL_GRACE_MS);
    }
    return r;
}

int hutch__subprocess_run(const struct hutch__subprocess *process, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(process->cancel, err));
    HUTCH_AUTO_CHILD(child);
    struct hutch__launch launch = { .argv = process->argv,
                                    .env = process->env,
                                    .fds = process->fds,
                                    .fd_count = process->fd_count,
                                    .merges_errors = process->on_output != NULL };
    HUTCH_TRY(hutch__child_start(&child, &launch, err));
    return hutch__subprocess_finish(&child, process, err);
}

int hutch__subprocess_finish(struct hutch__child *child, const struct hutch__subprocess *process,
                             hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    struct run run = { .child = child,
                       .process = process,
                       .errors = process->errors ? process->errors : &errors };
    uint64_t last_tick = hutch__now_ms();
    uint64_t last_round = last_tick;
    uint64_t waited_ms = 0;
    int status = 0;
    for (long pause_us = 50; child->pid;) {
        bool has_pipes = child->out >= 0 || child->errors >= 0;
        if (!has_pipes) {
            /* The child's pipes close a moment before waitpid() can see its exit. With nothing left
             * to poll(), sleep between checks, a little longer each time. */
            nanosleep(&(struct timespec){ .tv_nsec = pause_us * 1000 }, NULL);
            pause_us = HUTCH_MIN(pause_us * 2, 20000);
        }
        /* Check for the exit whenever the pipes are quiet. They may never close, because a daemon
         * that the program left behind can hold them open. */
        if (!has_pipes || !transfer(&run, TICK_MS)) {
            pid_t ended = waitpid(child->pid, &status, WNOHANG);
            if (ended)
                child->pid = 0;
            if (ended < 0)
                return hutch__fail(err, HUTCH_ESYSTEM,
                                   "the exit status of %s was lost; a program that uses libhutch "
                                   "must not ignore SIGCHLD or reap children that are not its own",
                                   process->name);
        }
        HUTCH_TRY(check_cancel(child, process, err));
        if (process->output && process->output->length > OUTPUT_MAX)
            return hutch__fail(err, HUTCH_ELIMIT, "%s printed more than %d MiB", process->name,
                               OUTPUT_MAX >> 20);
        uint64_t now = hutch__now_ms();
        /* A round of this loop waits for at most TICK_MS. If it took longer, this process was
         * probably suspended. That is not the child's fault, so the extra time does not count
         * towards the timeout. */
        waited_ms += HUTCH_MIN(now - last_round, TICK_MS + 1);
        last_round = now;
        if (process->tick && now >= last_tick + TICK_MS) {
            last_tick = now;
            if (process->tick(process->context))
                waited_ms = 0;
        }
        if (child->pid && waited_ms >= process->timeout_ms)
            return fail_deadline(process, err);
    }
    for (int i = 0; i < FINAL_READS_MAX && transfer(&run, 0); i++)
        continue;
    if (process->output && process->output->failed)
        return hutch__fail_memory(err);
    int r = check_exit_status(run.errors, process->name, status, err);
    if (r == 0)
        return 0;
    hutch__error_set_exit_code(err,
                               WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    hutch__error_set_output(err, process->output ? hutch__buf_text(process->output) : "",
                            hutch__buf_text(run.errors));
    return r;
}
