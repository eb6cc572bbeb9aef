#include "programs/guest/core/descriptors.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "programs/guest/core/defaults.h"

struct parcel {
    struct msghdr message;
    struct iovec content;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
    } control;
};

static void parcel_init(struct parcel *parcel, const void *bytes, size_t length, size_t count)
{
    *parcel = (struct parcel){ .content = { (void *)bytes, length } };
    parcel->message =
        (struct msghdr){ .msg_iov = &parcel->content,
                         .msg_iovlen = 1,
                         .msg_control = &parcel->control,
                         .msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof(int)) };
}

bool descriptors_send(int socket, const void *bytes, size_t length, const int *fds, size_t count)
{
    struct parcel parcel;
    parcel_init(&parcel, bytes, length, count);
    parcel.control.header.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof(int));
    parcel.control.header.cmsg_level = SOL_SOCKET;
    parcel.control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&parcel.control.header), fds, count * sizeof(int));
    return sendmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool descriptors_receive(int socket, void *bytes, size_t length, int *fds, size_t count)
{
    struct parcel parcel;
    parcel_init(&parcel, bytes, length, count);
    if (recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC) <= 0 || !parcel.control.header.cmsg_len)
        return false;
    size_t received = (parcel.control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(fds, CMSG_DATA(&parcel.control.header), received * sizeof(int));
    for (size_t i = 0; received != count && i < received; i++)
        close(fds[i]);
    return received == count;
}

void descriptors_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) < 0)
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
             defaults.is_init ? "in the process that starts it, and restart it"
                              : "in the engine's settings, and create it again");
}
