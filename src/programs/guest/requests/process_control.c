/* The requests that manage background processes: spawn, control and list. */
#include <inttypes.h>
#include <signal.h>

#include "programs/guest/background/background.h"
#include "programs/guest/process/stdio.h"
#include "programs/guest/requests/launch_request.h"
#include "programs/guest/requests/table.h"

/* A spawn request is answered once its process has begun. */
struct spawn_state {
    struct launch_request request;
    struct watcher watcher;
    bool answered;
};

static struct spawn_state *spawn_state_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct spawn_state, request.stream);
}

static void spawn_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct spawn_state *state = spawn_state_of(stream);
    struct hutch__spawn spawn;
    parameters->failed = !hutch__spawn_read(parameters, &spawn);
    if (!launch_request_open(&state->request, parameters))
        return;
    /* A background process always takes input, which also makes its keeper report that it has
     * begun. */
    state->request.parameters.flags |= HUTCH_EXEC_WIRE_STDIN;
    if (spawn.flags & ~(uint32_t)HUTCH_SPAWN_LOSSLESS)
        stream_fail_as_unsupported(stream);
    else
        background_new(&state->watcher, stream, &spawn);
}

static void spawn_body(struct stream *stream, const char *bytes, size_t length)
{
    struct spawn_state *state = spawn_state_of(stream);
    struct launch_request *request = &state->request;
    if (!launch_request_add_body(request, bytes, length))
        return;
    int guest_ends[3];
    struct launch launch = launch_request_to_launch(request, guest_ends);
    if (!background_start(state->watcher.process, &launch, guest_ends,
                          request->parameters.timeout_ms))
        launch_request_fail(request);
}

static void spawn_resume(struct stream *stream)
{
    struct spawn_state *state = spawn_state_of(stream);
    const struct background *process = state->watcher.process;
    state->answered = process->id != 0;
    if (process->failure)
        stream_fail_because(stream, process->failure, process->reason, process->label);
    else if (process->id)
        background_answer(&state->watcher);
}

/* If the host never learns the id, it cannot stop the process, so the process is killed. */
static void spawn_release(struct stream *stream)
{
    struct spawn_state *state = spawn_state_of(stream);
    struct background *process = state->watcher.process;
    if (process && !state->answered) {
        background_drop_spawner(process, stream->client);
        background_signal(process, SIGKILL);
    }
    hutch__close(&state->request.body_fd);
    background_unwatch(&state->watcher);
}

const struct request_ops spawn_request = {
    .size = sizeof(struct spawn_state),
    .delays_shutdown = true,
    .open = spawn_open,
    .body = spawn_body,
    .resume = spawn_resume,
    .cancel = stream_fail_as_cancelled,
    .release = spawn_release,
};

/* A control request applies one action to a process. Its answer describes the process as it was
 * before the action. */
struct control {
    struct stream stream;
    struct watcher watcher;
    struct hutch__buf answer;
};

static struct control *control_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct control, stream);
}

/* If this returns false, it has failed the stream. */
static bool apply_action(struct stream *stream, struct background *process,
                         const struct hutch__control *request)
{
    switch (request->action) {
    case HUTCH_CONTROL_GET:
        return true;
    case HUTCH_CONTROL_COLLECT:
    case HUTCH_CONTROL_RELEASE:
        if (!process->running) {
            background_release(process);
        } else if (request->action == HUTCH_CONTROL_RELEASE) {
            stream_fail(stream, HUTCH_FAILURE_IN_USE,
                        "process %" PRIu64 " is still running; kill it first", request->id);
            return false;
        }
        return true;
    case HUTCH_CONTROL_SIGNAL:
        if (!request->argument || request->argument >= _NSIG)
            break;
        background_signal(process, (int)request->argument);
        return true;
    case HUTCH_CONTROL_RESIZE:
        if (!process->has_terminal) {
            stream_fail(stream, HUTCH_FAILURE_INVALID,
                        "process %" PRIu64 " has no terminal; spawn it with one", request->id);
            return false;
        }
        stdio_resize(process->stdin_fd,
                     (struct hutch__terminal_size){ (uint16_t)(request->argument >> 16),
                                                    (uint16_t)request->argument });
        return true;
    case HUTCH_CONTROL_STOP_HOLDING:
        background_drop_spawner(process, stream->client);
        return true;
    default:
        break;
    }
    stream_fail_as_unsupported(stream);
    return false;
}

/* A request that sends SIGKILL is answered only when the whole process tree is gone. */
static void control_resume(struct stream *stream)
{
    struct control *control = control_of(stream);
    if (!control->watcher.process->job)
        stream_finish(stream, &control->answer);
}

static void control_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct control *control = control_of(stream);
    struct hutch__control request;
    if (!hutch__control_read(parameters, &request)) {
        stream_fail(stream, HUTCH_FAILURE_INVALID, "the request is incomplete");
        return;
    }
    if (!background_watch(&control->watcher, stream, request.id))
        return;
    background_describe(control->watcher.process, &control->answer);
    if (!apply_action(stream, control->watcher.process, &request))
        return;
    if (request.action == HUTCH_CONTROL_SIGNAL && request.argument == SIGKILL)
        control_resume(stream);
    else
        stream_finish(stream, &control->answer);
}

static void control_release(struct stream *stream)
{
    hutch__buf_clear(&control_of(stream)->answer);
    background_unwatch(&control_of(stream)->watcher);
}

const struct request_ops control_request = {
    .size = sizeof(struct control),
    .delays_shutdown = true,
    .open = control_open,
    .resume = control_resume,
    .release = control_release,
};

/* The answer to a list request can be larger than a frame, so it is sent as output. */
struct listing {
    struct stream stream;
    struct hutch__buf unsent;
};

static struct hutch__buf *unsent_of(struct stream *stream)
{
    return &HUTCH_CONTAINER(stream, struct listing, stream)->unsent;
}

static void list_resume(struct stream *stream)
{
    struct hutch__buf *unsent = unsent_of(stream);
    while (unsent->length) {
        size_t room = stream_room(stream);
        if (!room)
            return;
        size_t length = HUTCH_MIN(unsent->length, room);
        stream_send(stream, HUTCH_CHANNEL_STDOUT, unsent->data, length);
        hutch__buf_consume(unsent, length);
    }
    stream_finish(stream, NULL);
}

static void list_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    backgrounds_describe(unsent_of(stream));
    if (unsent_of(stream)->failed)
        stream_fail(stream, HUTCH_FAILURE_LIMIT, "the sandbox is out of memory");
    else
        list_resume(stream);
}

static void list_release(struct stream *stream)
{
    hutch__buf_clear(unsent_of(stream));
}

const struct request_ops list_request = {
    .size = sizeof(struct listing),
    .allows_idle_stop = true,
    .open = list_open,
    .resume = list_resume,
    .cancel = stream_fail_as_cancelled,
    .release = list_release,
};
