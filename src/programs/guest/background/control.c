/* The control request: one action on a process. The answer describes the process as it was found.
 */
#include <inttypes.h>
#include <signal.h>

#include "programs/guest/background/process.h"
#include "programs/guest/background/requests.h"
#include "programs/guest/process/stdio.h"

struct control {
    struct stream stream;
    struct watcher watcher;
    struct hutch__buf answer;
};

static struct control *control_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct control, stream);
}

/* False has failed the stream. */
static bool act(struct stream *stream, struct background *process,
                const struct hutch__control *request)
{
    switch (request->action) {
    case HUTCH_CONTROL_GET:
        return true;
    case HUTCH_CONTROL_COLLECT:
    case HUTCH_CONTROL_RELEASE:
        if (!process->running)
            background_release(process);
        else if (request->action == HUTCH_CONTROL_RELEASE) {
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
        stdio_resize(process->stdin_fd, (struct hutch__size){ (uint16_t)(request->argument >> 16),
                                                              (uint16_t)request->argument });
        return true;
    case HUTCH_CONTROL_DETACH:
        background_detach(process, stream->client);
        return true;
    default:
        break;
    }
    stream_fail_as_older(stream);
    return false;
}

/* A kill is answered when the whole tree is gone. */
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
    if (!act(stream, control->watcher.process, &request))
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
    .is_awaited = true,
    .open = control_open,
    .resume = control_resume,
    .release = control_release,
};
