#include "programs/guest/requests/launch_request.h"

#include <string.h>
#include <sys/mman.h>

#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/process/stdio.h"

void launch_request_fail(struct launch_request *request)
{
    if (errno == EMFILE) {
        char message[LAUNCH_MESSAGE_SIZE];
        descriptors_explain_limit(message, sizeof(message));
        stream_fail(&request->stream, HUTCH_FAILURE_LIMIT, "%s", message);
        return;
    }
    stream_fail(&request->stream, HUTCH_FAILURE_LIMIT,
                "the sandbox has no room for another %s (%s); end some of its processes",
                request->parameters.flags & HUTCH_EXEC_WIRE_TERMINAL ? "terminal" : "command",
                strerror(errno));
}

bool launch_request_open(struct launch_request *request, struct hutch__reader *parameters)
{
    /* The body goes straight to a file for the keeper, so that it does not grow the guest's
     * heap. */
    request->body_fd = memfd_create("command", MFD_CLOEXEC);
    if (request->body_fd < 0)
        launch_request_fail(request);
    else if (!hutch__exec_parameters_read(parameters, &request->parameters) ||
             !request->stream.body_left)
        stream_fail(&request->stream, HUTCH_FAILURE_INVALID, "the request is incomplete");
    else if (request->parameters.flags & ~(uint32_t)HUTCH_EXEC_WIRE_KNOWN)
        stream_fail_as_unsupported(&request->stream);
    else
        return true;
    return false;
}

bool launch_request_add_body(struct launch_request *request, const char *bytes, size_t length)
{
    /* A short write sets no errno. The file is in memory, so a lack of memory is then the cause. */
    errno = ENOMEM;
    if (write(request->body_fd, bytes, length) != (ssize_t)length)
        launch_request_fail(request);
    else if (guest.is_stopping)
        stream_fail(&request->stream, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
    else
        return !request->stream.body_left;
    return false;
}

struct launch launch_request_to_launch(struct launch_request *request, int guest_ends[3])
{
    struct launch launch = { .flags = request->parameters.flags };
    launch.fds[LAUNCH_BODY] = hutch__take_fd(&request->body_fd);
    stdio_open(&launch, request->parameters.size, guest_ends);
    return launch;
}
