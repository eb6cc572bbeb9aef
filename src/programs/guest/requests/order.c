#include "programs/guest/requests/order.h"

#include <string.h>
#include <sys/mman.h>

#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/life.h"
#include "programs/guest/process/stdio.h"

void order_fail(struct order *order)
{
    if (errno == EMFILE) {
        char message[LAUNCH_MESSAGE_SIZE];
        descriptors_explain_limit(message, sizeof(message));
        stream_fail(&order->stream, HUTCH_FAILURE_LIMIT, "%s", message);
        return;
    }
    stream_fail(&order->stream, HUTCH_FAILURE_LIMIT,
                "the sandbox has no room for another %s (%s); end some of its processes",
                order->parameters.flags & HUTCH_EXEC_WIRE_TERMINAL ? "terminal" : "command",
                strerror(errno));
}

bool order_open(struct order *order, struct hutch__reader *parameters)
{
    /* The body goes straight to a file for the keeper, so a long one never swells the guest. */
    order->body_fd = memfd_create("command", MFD_CLOEXEC);
    if (order->body_fd < 0)
        order_fail(order);
    else if (!hutch__exec_parameters_read(parameters, &order->parameters) ||
             !order->stream.body_left)
        stream_fail(&order->stream, HUTCH_FAILURE_INVALID, "the request is incomplete");
    else if (order->parameters.flags & ~(uint32_t)HUTCH_EXEC_WIRE_KNOWN)
        stream_fail_as_older(&order->stream);
    else
        return true;
    return false;
}

bool order_take_body(struct order *order, const char *bytes, size_t length)
{
    errno = ENOMEM;
    if (write(order->body_fd, bytes, length) != (ssize_t)length)
        order_fail(order);
    else if (life_stopping())
        stream_fail(&order->stream, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
    else
        return !order->stream.body_left;
    return false;
}

struct launch order_prepare(struct order *order, int ours[3])
{
    struct launch launch = { .flags = order->parameters.flags };
    launch.fds[LAUNCH_BODY] = hutch__take_fd(&order->body_fd);
    stdio_open(&launch, order->parameters.size, ours);
    return launch;
}
