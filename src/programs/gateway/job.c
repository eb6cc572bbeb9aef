#include "programs/gateway/job.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/process/thread.h"

enum { STACK_BYTES = 512 << 10 };

struct envelope {
    unsigned char kind;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void envelope_init(struct envelope *envelope)
{
    *envelope = (struct envelope){
        .data = { .iov_base = &envelope->kind, .iov_len = 1 },
        .message = { .msg_iov = &envelope->data,
                     .msg_iovlen = 1,
                     .msg_control = envelope->control,
                     .msg_controllen = sizeof(envelope->control) },
    };
}

bool job_send(int channel, enum job_kind kind, int socket)
{
    struct envelope envelope;
    envelope_init(&envelope);
    envelope.kind = (unsigned char)kind;
    struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    memcpy(CMSG_DATA(header), &socket, sizeof(int));
    return sendmsg(channel, &envelope.message, 0) == 1;
}

bool job_receive(int channel, enum job_kind *kind, int *socket)
{
    struct envelope envelope;
    envelope_init(&envelope);
    if (recvmsg(channel, &envelope.message, 0) != 1)
        return false;
    *kind = (enum job_kind)envelope.kind;
    *socket = -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    if (header && header->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(socket, CMSG_DATA(header), sizeof(int));
    return true;
}

bool job_start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    return hutch__thread_start(&thread, STACK_BYTES, run, argument) == 0 &&
           pthread_detach(thread) == 0;
}
