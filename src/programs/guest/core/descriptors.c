#include "programs/guest/core/descriptors.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "programs/guest/core/guest.h"

struct fd_message {
    struct msghdr message;
    struct iovec content;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
    } control;
};

static void fd_message_init(struct fd_message *packet, const void *bytes, size_t length,
                            size_t count)
{
    *packet = (struct fd_message){ .content = { (void *)bytes, length } };
    packet->message =
        (struct msghdr){ .msg_iov = &packet->content,
                         .msg_iovlen = 1,
                         .msg_control = &packet->control,
                         .msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof(int)) };
}

bool descriptors_send(int socket, const void *bytes, size_t length, const int *fds, size_t count)
{
    struct fd_message packet;
    fd_message_init(&packet, bytes, length, count);
    packet.control.header.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof(int));
    packet.control.header.cmsg_level = SOL_SOCKET;
    packet.control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&packet.control.header), fds, count * sizeof(int));
    return sendmsg(socket, &packet.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool descriptors_receive(int socket, void *bytes, size_t length, int *fds, size_t count)
{
    struct fd_message packet;
    fd_message_init(&packet, bytes, length, count);
    if (recvmsg(socket, &packet.message, MSG_CMSG_CLOEXEC) <= 0 || !packet.control.header.cmsg_len)
        return false;
    size_t received = (packet.control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(fds, CMSG_DATA(&packet.control.header), received * sizeof(int));
    if (received == count)
        return true;
    for (size_t i = 0; i < received; i++)
        close(fds[i]);
    return false;
}

void descriptors_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    /* Kernels before 5.9 lack close_range(). */
    for (int fd = first; fd < OPEN_FILES_MAX; fd++)
        close(fd);
}

void descriptors_explain_limit(char *message, size_t size)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    snprintf(message, size,
             "the sandbox has reached its limit of %llu open files (`ulimit -n`); end some of its "
             "processes, or raise that limit %s",
             (unsigned long long)files.rlim_cur,
             guest.is_init ? "in the process that starts it, and restart it"
                           : "in the engine's settings, and create it again");
}

char *descriptor_read_file(int fd, struct hutch__reader *in)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    size_t length = (size_t)status.st_size;
    HUTCH_AUTO_FREE char *bytes = malloc(length + 1);
    if (!bytes || pread(fd, bytes, length, 0) != status.st_size)
        return NULL;
    *in = (struct hutch__reader){ .next = bytes, .left = length };
    return HUTCH_TAKE(bytes);
}

pid_t socket_trusted_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != geteuid())
        return 0;
    /* A process outside our pid namespace shows as pid 0. */
    return peer.pid;
}
