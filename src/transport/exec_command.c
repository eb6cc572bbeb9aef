/* Runs one command on the transport 'exec'. The host starts a shell through the engine, sends it a
 * script and the command's input, and separates the script's marks from the command's output.
 * exec_script.h describes what the two sides say to each other. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/poll.h"
#include "base/text.h"
#include "transport/exec_script.h"
#include "transport/exec_transport.h"

enum {
    /* A chunk fits in a pipe, and the script acknowledges each one before the next is sent. So the
     * engine, which relays the input, never blocks on a full pipe in the container. */
    INPUT_CHUNK_BYTES = 32 << 10,
    OUTPUT_CHUNK_BYTES = 64 << 10,
    JOB_ID_DIGITS = 24,
    MARK_START = 1,
    MARK_BYTES_MAX = 64,
    ENGINE_OUTPUT_BYTES_MAX = 1024,
    /* A poll() lasts at most this long, and no more than this is charged to the deadline. So time
     * during which this process is suspended does not cause a timeout. */
    POLL_MS = 200,
    /* How long the engine's `exec` process gets to exit by itself after the command has ended. */
    ENGINE_EXIT_MS = 20,
    LINUX_SIGKILL = 9,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

/* The command's stdout or stderr. */
struct output {
    enum hutch__channel channel;
    struct hutch__buf unparsed;
    bool ended; /* its "end" mark has arrived */
};

/* The host's state for one command. */
struct job {
    const struct hutch__call *call;
    const struct hutch__container *container;
    struct hutch__request *request;
    struct hutch__exec_body body;
    struct hutch__hex id;
    struct hutch__child engine_exec;

    struct hutch__input input;      /* what is left of the command's input */
    struct hutch__buf input_buffer; /* for reading input.fd */
    struct hutch__buf unsent;       /* bytes not yet written to the script's stdin */
    struct output out;
    struct output err;
    struct hutch__buf engine_output; /* what was printed before the command began */

    /* The remaining fields are set from the marks that the script prints. */
    long process_group; /* 0 until the command has been told to begin */
    uint64_t boot_id;
    bool wants_input;
    bool has_bad_cwd;
    bool is_unstartable;
    struct hutch__exit exit;
};

static void job_clear(struct job *job)
{
    hutch__child_end(&job->engine_exec, job->engine_exec.pid ? ENGINE_EXIT_MS : 0);
    hutch__buf_clear(&job->input_buffer);
    hutch__buf_clear(&job->unsent);
    hutch__buf_clear(&job->out.unparsed);
    hutch__buf_clear(&job->err.unparsed);
    hutch__buf_clear(&job->engine_output);
}

static bool has_begun(const struct job *job)
{
    return job->process_group != 0;
}

/* Returns NULL for the container's own user. */
static const char *user_of(const struct job *job)
{
    return *job->body.user ? job->body.user : NULL;
}

static void parse_exit_status(struct job *job, const char *status)
{
    if (hutch__text_starts_with(status, "timeout")) {
        job->exit = (struct hutch__exit){ .signal = LINUX_SIGKILL,
                                          .flags = HUTCH_EXIT_TIMED_OUT | HUTCH_EXIT_KILLED };
        return;
    }
    char *rest;
    job->exit.code = (uint8_t)strtol(status, &rest, 10);
    if (hutch__text_starts_with(rest, " stopped"))
        job->exit.flags = HUTCH_EXIT_KILLED | HUTCH_EXIT_STOPPED;
}

static void handle_mark(struct job *job, struct output *output, const char *message)
{
    if (hutch__text_starts_with(message, "ready ")) {
        if (!has_begun(job)) {
            char *rest;
            job->process_group = strtol(message + strlen("ready "), &rest, 10);
            job->boot_id = strtoull(rest, NULL, 10);
            hutch__buf_printf(&job->unsent, "go\n");
        }
        job->wants_input = true;
    } else if (hutch__text_starts_with(message, "more")) {
        job->wants_input = true;
    } else if (hutch__text_starts_with(message, "cwd")) {
        job->has_bad_cwd = true;
    } else if (hutch__text_starts_with(message, "unstartable")) {
        job->is_unstartable = true;
    } else if (hutch__text_starts_with(message, "end ")) {
        output->ended = true;
        parse_exit_status(job, message + strlen("end "));
    }
}

/* Returns how many bytes come before the first mark. If the buffer ends with what could be the
 * start of a mark, that is treated as a mark. */
static size_t length_before_mark(const struct job *job, const struct hutch__buf *bytes)
{
    const char *end = bytes->data + bytes->length;
    const char *mark = memchr(bytes->data, MARK_START, bytes->length);
    while (mark) {
        const char *id = mark + 1;
        size_t left = (size_t)(end - id);
        if (memcmp(id, job->id.text, HUTCH_MIN(left, JOB_ID_DIGITS)) == 0)
            return (size_t)(mark - bytes->data);
        mark = memchr(id, MARK_START, left);
    }
    return bytes->length;
}

static void deliver_output(struct job *job, struct output *output, size_t length)
{
    const char *bytes = output->unparsed.data;
    if (has_begun(job))
        job->request->on_data(job->request->context, output->channel, bytes, length, NULL);
    else
        hutch__buf_append_tail(&job->engine_output, bytes, length, ENGINE_OUTPUT_BYTES_MAX);
    hutch__buf_consume(&output->unparsed, length);
}

/* Delivers the output between the marks, and handles each mark that has arrived whole. */
static void parse_output(struct job *job, struct output *output)
{
    struct hutch__buf *unparsed = &output->unparsed;
    while (unparsed->length && !output->ended) {
        size_t length = length_before_mark(job, unparsed);
        if (length) {
            deliver_output(job, output, length);
            continue;
        }
        const char *newline = memchr(unparsed->data, '\n', unparsed->length);
        if (newline) {
            handle_mark(job, output, unparsed->data + 1 + JOB_ID_DIGITS);
            hutch__buf_consume(unparsed, (size_t)(newline + 1 - unparsed->data));
        } else if (unparsed->length >= MARK_BYTES_MAX) {
            /* The script writes no mark of this length, so the command has forged it. */
            hutch__buf_consume(unparsed, MARK_BYTES_MAX);
        } else {
            return;
        }
    }
}

static void read_output(struct job *job, int *fd, struct output *output)
{
    char *room = hutch__buf_reserve(&output->unparsed, OUTPUT_CHUNK_BYTES);
    ssize_t got = room ? read(*fd, room, OUTPUT_CHUNK_BYTES) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        hutch__close(fd);
    if (got > 0)
        hutch__buf_commit(&output->unparsed, (size_t)got);
    parse_output(job, output);
}

static void queue_chunk(struct job *job, const char *bytes, size_t length)
{
    hutch__buf_printf(&job->unsent, "%zu\n", length);
    hutch__buf_append(&job->unsent, bytes, length);
    job->wants_input = false;
}

static void queue_input_from_memory(struct job *job)
{
    struct hutch__input *input = &job->input;
    size_t length = HUTCH_MIN(input->length, INPUT_CHUNK_BYTES);
    queue_chunk(job, input->bytes, length);
    if (length) {
        input->bytes += length;
        input->length -= length;
    }
}

static int queue_input_from_fd(struct job *job, hutch_error **err)
{
    char *room = hutch__buf_reserve(&job->input_buffer, INPUT_CHUNK_BYTES);
    if (!room)
        return hutch__fail_memory(err);
    ssize_t got = read(job->input.fd, room, INPUT_CHUNK_BYTES);
    if (got >= 0)
        queue_chunk(job, room, (size_t)got);
    else if (errno != EAGAIN && errno != EINTR)
        return hutch__fail_errno(err, "the command was ended, because its input cannot be read");
    return 0;
}

static void send_queued_bytes(struct job *job)
{
    struct hutch__buf *unsent = &job->unsent;
    ssize_t sent = send(job->engine_exec.in, unsent->data, unsent->length, MSG_NOSIGNAL);
    /* The exec no longer reads its stdin, so drop the input. Its output will show why. */
    if (sent < 0 && errno != EAGAIN)
        hutch__buf_consume(unsent, unsent->length);
    if (sent > 0)
        hutch__buf_consume(unsent, (size_t)sent);
}

/* These two return the descriptor on which more output can arrive, or -1. */
static int stdout_to_poll(const struct job *job)
{
    return job->out.ended ? -1 : job->engine_exec.out;
}

static int stderr_to_poll(const struct job *job)
{
    return job->err.ended ? -1 : job->engine_exec.errors;
}

/* Waits once for the descriptors, and serves those that are ready. */
static int poll_once(struct job *job, const hutch_cancel *cancel, int64_t *time_left_ms,
                     hutch_error **err)
{
    enum { OUT, ERR, SEND, INPUT, CANCEL };
    if (job->wants_input && job->input.fd < 0)
        queue_input_from_memory(job);
    struct pollfd fds[] = {
        [OUT] = { .fd = stdout_to_poll(job), .events = POLLIN },
        [ERR] = { .fd = stderr_to_poll(job), .events = POLLIN },
        [SEND] = { .fd = job->unsent.length ? job->engine_exec.in : -1, .events = POLLOUT },
        [INPUT] = { .fd = job->wants_input ? job->input.fd : -1, .events = POLLIN },
        [CANCEL] = { .fd = hutch__cancel_fd(cancel), .events = POLLIN },
    };
    uint64_t began_ms = hutch__now_ms();
    hutch__poll(fds, HUTCH_COUNT(fds), POLL_MS);
    uint64_t waited_ms = hutch__now_ms() - began_ms;
    *time_left_ms -= (int64_t)HUTCH_MIN(waited_ms, POLL_MS);
    if (fds[OUT].revents)
        read_output(job, &job->engine_exec.out, &job->out);
    if (fds[ERR].revents)
        read_output(job, &job->engine_exec.errors, &job->err);
    if (fds[SEND].revents)
        send_queued_bytes(job);
    if (fds[INPUT].revents)
        HUTCH_TRY(queue_input_from_fd(job, err));
    return job->unsent.failed ? hutch__fail_memory(err) : 0;
}

static void kill_job(const struct job *job)
{
    /* The group's number came from the container and cannot be trusted: for group 1, `kill` gets -1
     * and signals every process there. INT_MAX stands for a group that does not exist. */
    char group[24];
    snprintf(group, sizeof(group), "%ld", job->process_group > 1 ? job->process_group : INT_MAX);
    hutch__exec_script_run(job->call, job->container, user_of(job),
                           HUTCH_SH_KILL_JOB "kill_job $1 $2", job->id.text, group, NULL, NULL,
                           NULL);
}

/* The engine looks the user up, and its error message is the only sign that the user is unknown. */
static bool reports_unknown_user(const char *engine_output)
{
    return strstr(engine_output, "unable to find user") ||
           strstr(engine_output, "unable to find group") ||
           strstr(engine_output, "no matching entries in");
}

/* Explains why the exec ended before the script was ready. */
static int fail_before_start(struct job *job, hutch_error **err)
{
    if (job->has_bad_cwd)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_CWD,
                                   "cannot enter the directory '%.300s'; give a cwd that is a "
                                   "directory which the user may enter",
                                   *job->body.cwd ? job->body.cwd : job->call->spec->working_dir);
    HUTCH_AUTO_CONTAINER(current);
    HUTCH_TRY(job->call->engine->find(job->call, job->container->name, &current, err));
    const char *output = hutch__buf_text(&job->engine_output);
    int code = HUTCH_EENGINE_FAILED;
    hutch_reason reason = HUTCH_REASON_NONE;
    if (!current.running || strcmp(current.id, job->container->id) != 0) {
        job->request->may_repeat = true;
        code = HUTCH_ELINK_LOST;
    } else if (user_of(job)) {
        code = HUTCH_EINVALID;
        if (reports_unknown_user(output))
            reason = HUTCH_REASON_UNKNOWN_USER;
    }
    return hutch__fail_because(err, code, reason, "the command could not begin: %.*s",
                               (int)strcspn(output, "\r\n"), output);
}

static bool exec_has_closed(const struct job *job)
{
    return stdout_to_poll(job) < 0 && stderr_to_poll(job) < 0;
}

static int fail_deadline_missed(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EDEADLINE, "the engine's exec missed its deadline");
}

static int wait_until_begun(struct job *job, hutch_error **err)
{
    const hutch_cancel *cancel = job->request->cancel;
    int64_t time_left_ms = (int64_t)job->call->timeout_ms;
    while (!has_begun(job)) {
        if (time_left_ms < 0)
            return fail_deadline_missed(err);
        HUTCH_TRY(hutch__cancel_check(cancel, err));
        if (exec_has_closed(job))
            return fail_before_start(job, err);
        HUTCH_TRY(poll_once(job, cancel, &time_left_ms, err));
    }
    return 0;
}

static int wait_until_ended(struct job *job, hutch_error **err)
{
    const struct hutch__request *request = job->request;
    int64_t time_left_ms = INT64_MAX;
    if (request->limit_ms)
        time_left_ms = (int64_t)(request->limit_ms + request->grace_ms);
    bool was_cancelled = false;
    while (!job->out.ended || !job->err.ended) {
        if (exec_has_closed(job))
            return hutch__fail(err, HUTCH_ELINK_LOST, "the engine's exec ended early");
        if (!was_cancelled && hutch_cancel_triggered(request->cancel)) {
            was_cancelled = true;
            kill_job(job);
            time_left_ms = (int64_t)request->grace_ms;
        }
        HUTCH_TRY(poll_once(job, was_cancelled ? NULL : request->cancel, &time_left_ms, err));
        if (time_left_ms < 0)
            return fail_deadline_missed(err);
    }
    /* A shell reports death by a signal as a code above 128. */
    if (was_cancelled && job->exit.code > 128)
        job->exit = (struct hutch__exit){ .signal = LINUX_SIGKILL, .flags = HUTCH_EXIT_KILLED };
    if (job->is_unstartable &&
        (job->exit.code == EXIT_NOT_EXECUTABLE || job->exit.code == EXIT_NOT_FOUND))
        job->exit.flags |= HUTCH_EXIT_NOT_STARTED;
    return 0;
}

/* Decodes the request, which is in the guest's wire format, and queues the script for it. Then
 * starts a shell in the container that reads the script from its stdin and runs it. */
static int start_job(struct job *job, hutch_error **err)
{
    const struct hutch__request *request = job->request;
    struct hutch__reader in = { .next = request->parameters.data,
                                .left = request->parameters.length };
    struct hutch__exec_parameters parameters;
    hutch__exec_parameters_read(&in, &parameters);
    in = (struct hutch__reader){ .next = request->body.data, .left = request->body.length };
    hutch__exec_body_read(&in, &job->body);

    HUTCH_TRY(hutch__random_hex(&job->id, JOB_ID_DIGITS, err));
    HUTCH_TRY(hutch__exec_script_write(&job->unsent, job->id.text, job->call->spec->working_dir,
                                       &parameters, &job->body, err));
    HUTCH_AUTO_FREE char *loader =
        hutch__text_format("eval \"$(head -c %zu)\"", job->unsent.length);
    if (!loader)
        return hutch__fail_memory(err);
    const char *argv[] = { "sh", "-c", loader, NULL };
    return job->call->engine->exec(job->call, job->container, user_of(job), argv, &job->engine_exec,
                                   err);
}

int hutch__exec_transport_exchange(const struct hutch__call *call,
                                   const struct hutch__container *container,
                                   struct hutch__request *request, uint64_t *boot_id,
                                   hutch_error **err)
{
    HUTCH_CLEANUP(job_clear)
    struct job job = {
        .call = call,
        .container = container,
        .request = request,
        .engine_exec = HUTCH_NO_CHILD,
        .input.fd = -1,
        .out.channel = HUTCH_CHANNEL_STDOUT,
        .err.channel = HUTCH_CHANNEL_STDERR,
    };
    if (request->input)
        job.input = *request->input;
    request->may_repeat = false;
    HUTCH_TRY(start_job(&job, err));
    int r = wait_until_begun(&job, err);
    if (r == 0)
        r = wait_until_ended(&job, err);
    *boot_id = job.boot_id;
    /* After a missed deadline, the caller kills the whole sandbox instead. */
    if (r < 0 && r != HUTCH_EDEADLINE && has_begun(&job))
        kill_job(&job);
    hutch__buf_clear(&request->answer);
    hutch__exit_write(&request->answer, &job.exit);
    return r;
}
