#include "guest/command.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "guest/input.h"
#include "guest/job.h"
#include "guest/life.h"
#include "guest/output.h"

struct command {
    struct stream stream;
    struct hutch__exec_parameters parameters;
    int body_fd; /* until the job has it */
    struct job *job;
    struct input input;
    struct output outputs[2];
    struct hutch__exit exit;
};

static struct command *command_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct command, stream);
}

static void fail_to_start(struct stream *stream)
{
    stream_fail(stream, HUTCH_FAILURE_LIMIT,
                "the sandbox has no room for another command (%s); end some of its processes",
                strerror(errno));
}

static void command_resume(struct stream *stream)
{
    struct command *command = command_of(stream);
    bool stdout_sent = output_resume(&command->outputs[0]);
    bool stderr_sent = output_resume(&command->outputs[1]);
    if (!stdout_sent || !stderr_sent)
        return;
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    hutch__exit_write(&answer, &command->exit);
    stream_finish(stream, &answer);
}

static void command_ended(void *owner, const struct job_outcome *outcome)
{
    struct command *command = owner;
    command->job = NULL;
    if (outcome->failure) {
        stream_fail(&command->stream, outcome->failure, "%s", outcome->message);
        return;
    }
    command->exit = outcome->exit;
    input_close(&command->input);
    output_seal(&command->outputs[0]);
    output_seal(&command->outputs[1]);
    command_resume(&command->stream);
}

static void command_begun(void *owner)
{
    stream_announce(&((struct command *)owner)->stream);
}

static void command_start(struct command *command)
{
    struct stream *stream = &command->stream;
    if (life_stopping()) {
        stream_fail(stream, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
        return;
    }
    uint32_t flags = command->parameters.flags;
    struct launch launch = { .flags = flags };
    int *fds = launch.fds;
    fds[LAUNCH_BODY] = hutch__take_fd(&command->body_fd);
    fds[LAUNCH_STDIN] = flags & HUTCH_EXEC_WIRE_STDIN ? input_open(&command->input, stream)
                                                      : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    fds[LAUNCH_STDOUT] = output_open(&command->outputs[0], stream, HUTCH_CHANNEL_STDOUT);
    fds[LAUNCH_STDERR] = flags & HUTCH_EXEC_WIRE_MERGE
                             ? fcntl(fds[LAUNCH_STDOUT], F_DUPFD_CLOEXEC, 0)
                             : output_open(&command->outputs[1], stream, HUTCH_CHANNEL_STDERR);
    command->job = job_start(&launch, command->parameters.timeout_ms, command_ended, command);
    if (!command->job)
        fail_to_start(stream);
    else if (flags & HUTCH_EXEC_WIRE_STDIN)
        job_on_begin(command->job, command_begun);
}

static void command_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct command *command = command_of(stream);
    /* The body goes straight to a file for the keeper, so a long one never swells the guest. */
    command->body_fd = memfd_create("command", MFD_CLOEXEC);
    if (command->body_fd < 0)
        fail_to_start(stream);
    else if (!hutch__exec_parameters_read(parameters, &command->parameters) || !stream->body_left)
        stream_fail(stream, HUTCH_FAILURE_INVALID, "the exec request is incomplete");
    else if (command->parameters.flags & ~(uint32_t)HUTCH_EXEC_WIRE_KNOWN)
        stream_fail(stream, HUTCH_FAILURE_UNSUPPORTED,
                    "the sandbox runs an older guest that lacks an option of this command; stop "
                    "the sandbox and start it again");
}

static void command_body(struct stream *stream, const char *bytes, size_t length)
{
    struct command *command = command_of(stream);
    errno = ENOMEM;
    if (write(command->body_fd, bytes, length) != (ssize_t)length)
        fail_to_start(stream);
    else if (!stream->body_left)
        command_start(command);
}

static void command_cancel(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (stream->body_left)
        stream_fail(stream, HUTCH_FAILURE_CANCELLED, "cancelled");
    else if (command->job)
        job_kill(command->job);
}

static void command_input(struct stream *stream, const char *bytes, size_t length)
{
    /* A command must not go on with a hole in its input. */
    if (!input_feed(&command_of(stream)->input, bytes, length))
        command_cancel(stream);
}

static void command_release(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (command->job)
        job_abandon(command->job);
    hutch__close(&command->body_fd);
    input_close(&command->input);
    output_close(&command->outputs[0]);
    output_close(&command->outputs[1]);
}

const struct request_ops exec_request = {
    .size = sizeof(struct command),
    .open = command_open,
    .body = command_body,
    .input = command_input,
    .resume = command_resume,
    .cancel = command_cancel,
    .release = command_release,
};
