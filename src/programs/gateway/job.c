#include "programs/gateway/job.h"

#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/process/thread.h"

enum { STACK_BYTES = 512 << 10 };

struct envelope {
    unsigned char kind;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct job_sockets))];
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

void job_sockets_close(struct job_sockets *sockets)
{
    hutch__close(&sockets->data);
    hutch__close(&sockets->end_marker);
}

static bool make_pair(int *ours, int *theirs)
{
    int ends[2];
    if (hutch__socket_pair(ends) < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

/* macOS takes a socket for garbage if only a message in transit refers to it, and shuts it down. So
 * the sender keeps its copies open until the receiver has answered with a byte. */
static bool await_receipt(int channel)
{
    char byte;
    ssize_t got = read(channel, &byte, 1);
    if (got == 0)
        errno = EPIPE;
    return got == 1;
}

bool job_send(int channel, enum job_kind kind, struct job_sockets *out)
{
    AUTO_JOB_SOCKETS ours = NO_JOB_SOCKETS;
    AUTO_JOB_SOCKETS theirs = NO_JOB_SOCKETS;
    if (!make_pair(&ours.data, &theirs.data) || !make_pair(&ours.end_marker, &theirs.end_marker))
        return false;
    struct envelope envelope;
    envelope_init(&envelope);
    envelope.kind = (unsigned char)kind;
    struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(theirs));
    memcpy(CMSG_DATA(header), &theirs, sizeof(theirs));
    if (sendmsg(channel, &envelope.message, 0) != 1 || !await_receipt(channel))
        return false;
    *out = ours;
    ours = NO_JOB_SOCKETS;
    return true;
}

bool job_receive(int channel, enum job_kind *kind, struct job_sockets *out)
{
    struct envelope envelope;
    envelope_init(&envelope);
    if (recvmsg(channel, &envelope.message, 0) != 1)
        return false;
    *kind = (enum job_kind)envelope.kind;
    *out = NO_JOB_SOCKETS;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    if (header)
        memcpy(out, CMSG_DATA(header), HUTCH_MIN(header->cmsg_len - CMSG_LEN(0), sizeof(*out)));
    if (out->end_marker < 0)
        job_sockets_close(out);
    return write(channel, "", 1) == 1;
}

bool job_start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    return hutch__thread_start(&thread, STACK_BYTES, run, argument) == 0 &&
           pthread_detach(thread) == 0;
}
