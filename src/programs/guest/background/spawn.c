/* The spawn request, which is answered once its process has begun. */
#include <signal.h>

#include "programs/guest/background/process.h"
#include "programs/guest/background/requests.h"
#include "programs/guest/requests/order.h"

struct spawning {
    struct order order;
    struct watcher watcher;
    bool answered;
};

static struct spawning *spawning_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct spawning, order.stream);
}

static void spawn_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct spawning *spawning = spawning_of(stream);
    struct hutch__spawn spawn;
    parameters->failed = !hutch__spawn_read(parameters, &spawn);
    if (!order_open(&spawning->order, parameters))
        return;
    /* It always takes input, for which its keeper also reports that it has begun. */
    spawning->order.parameters.flags |= HUTCH_EXEC_WIRE_STDIN;
    if (spawn.flags & ~(uint32_t)HUTCH_SPAWN_LOSSLESS)
        stream_fail_as_older(stream);
    else
        background_new(&spawning->watcher, stream, &spawn);
}

static void spawn_body(struct stream *stream, const char *bytes, size_t length)
{
    struct spawning *spawning = spawning_of(stream);
    struct order *order = &spawning->order;
    if (!order_take_body(order, bytes, length))
        return;
    int ours[3];
    struct launch launch = order_prepare(order, ours);
    if (!background_start(spawning->watcher.process, &launch, ours, order->parameters.timeout_ms))
        order_fail(order);
}

static void spawn_resume(struct stream *stream)
{
    struct spawning *spawning = spawning_of(stream);
    const struct background *process = spawning->watcher.process;
    spawning->answered = process->id;
    if (process->failure)
        stream_fail_because(stream, process->failure, process->reason, process->label);
    else if (process->id)
        background_answer(&spawning->watcher);
}

/* A process whose id nobody learns must not run on. */
static void spawn_release(struct stream *stream)
{
    struct spawning *spawning = spawning_of(stream);
    struct background *process = spawning->watcher.process;
    if (process && !spawning->answered) {
        background_detach(process, stream->client);
        background_signal(process, SIGKILL);
    }
    hutch__close(&spawning->order.body_fd);
    background_unwatch(&spawning->watcher);
}

const struct request_ops spawn_request = {
    .size = sizeof(struct spawning),
    .is_awaited = true,
    .open = spawn_open,
    .body = spawn_body,
    .resume = spawn_resume,
    .cancel = stream_fail_as_cancelled,
    .release = spawn_release,
};
