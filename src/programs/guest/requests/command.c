#include "programs/guest/requests/command.h"

#include "programs/guest/process/stdio.h"
#include "programs/guest/requests/input.h"
#include "programs/guest/requests/order.h"
#include "programs/guest/requests/output.h"

struct command {
    struct order order;
    struct job *job;
    struct input input;
    struct output outputs[2];
    struct hutch__exit exit;
    hutch_reason reason; /* why a file operation failed */
};

static struct command *command_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct command, order.stream);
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
    if (command->reason)
        hutch__write_u16(&answer, (uint16_t)command->reason);
    stream_finish(stream, &answer);
}

static void command_ended(void *owner, const struct job_outcome *outcome)
{
    struct command *command = owner;
    command->job = NULL;
    if (outcome->failure) {
        stream_fail_because(&command->order.stream, outcome->failure, outcome->reason,
                            outcome->message);
        return;
    }
    command->exit = outcome->exit;
    command->reason = outcome->reason;
    input_close(&command->input);
    output_seal(&command->outputs[0]);
    output_seal(&command->outputs[1]);
    command_resume(&command->order.stream);
}

static void command_begun(void *owner)
{
    stream_announce(&((struct command *)owner)->order.stream);
}

static void command_start(struct command *command)
{
    struct stream *stream = &command->order.stream;
    int ours[3];
    struct launch launch = order_prepare(&command->order, ours);
    launch.flags |= stream->ops == &file_request ? LAUNCH_FILE_WORKER : 0;
    input_open(&command->input, stream, ours[LAUNCH_STDIN]);
    output_open(&command->outputs[0], stream, HUTCH_CHANNEL_STDOUT, ours[LAUNCH_STDOUT]);
    output_open(&command->outputs[1], stream, HUTCH_CHANNEL_STDERR, ours[LAUNCH_STDERR]);
    command->input.types_end = command->input.repeats_end = launch.flags & HUTCH_EXEC_WIRE_TERMINAL;
    command->outputs[0].is_terminal = launch.flags & HUTCH_EXEC_WIRE_TERMINAL;
    command->job = job_start(&launch, command->order.parameters.timeout_ms, command_ended, command);
    if (!command->job)
        order_fail(&command->order);
    else if (launch.flags & HUTCH_EXEC_WIRE_STDIN)
        job_on_begin(command->job, command_begun);
    else
        input_feed(&command->input, NULL, 0);
}

static void command_open(struct stream *stream, struct hutch__reader *parameters)
{
    order_open(&command_of(stream)->order, parameters);
}

static void command_body(struct stream *stream, const char *bytes, size_t length)
{
    struct command *command = command_of(stream);
    if (order_take_body(&command->order, bytes, length))
        command_start(command);
}

static void command_cancel(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (stream->body_left)
        stream_fail_as_cancelled(stream);
    else if (command->job)
        job_kill(command->job);
}

static void command_input(struct stream *stream, const char *bytes, size_t length)
{
    /* A command must not go on with a hole in its input. */
    if (!input_feed(&command_of(stream)->input, bytes, length))
        command_cancel(stream);
}

static void command_resize(struct stream *stream, struct hutch__size size)
{
    struct command *command = command_of(stream);
    command->order.parameters.size = size;
    if (command->outputs[0].is_terminal)
        stdio_resize(command->outputs[0].watch.fd, size);
}

static void command_release(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (command->job)
        job_abandon(command->job);
    hutch__close(&command->order.body_fd);
    input_close(&command->input);
    output_close(&command->outputs[0]);
    output_close(&command->outputs[1]);
}

#define COMMAND_OPS                                                                                \
    {                                                                                              \
        .size = sizeof(struct command), .is_awaited = true, .open = command_open,                  \
        .body = command_body, .input = command_input, .resume = command_resume,                    \
        .cancel = command_cancel, .resize = command_resize, .release = command_release             \
    }

const struct request_ops exec_request = COMMAND_OPS;
const struct request_ops file_request = COMMAND_OPS;
