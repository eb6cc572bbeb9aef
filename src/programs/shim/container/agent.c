#include "programs/shim/container/agent.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "programs/shim/kernel.h"

enum { GUEST_FD = 3, AGENT_FD };

/* Returns a new connection to the agent, or -1. */
static int connect_to_agent(void)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path_of(AGENT_FD).text);
    HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return hutch__take_fd(&fd);
}

static void answer_request(void)
{
    HUTCH_AUTO_CLOSE int connection = connect_to_agent();
    int error = connection < 0 ? errno : 0;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
                              .cmsg_level = SOL_SOCKET,
                              .cmsg_type = SCM_RIGHTS } };
    memcpy(CMSG_DATA(&control.header), &connection, sizeof(connection));
    struct iovec data = { .iov_base = &error, .iov_len = sizeof(error) };
    struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
    if (connection >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    if (sendmsg(GUEST_FD, &message, MSG_NOSIGNAL) < 0)
        _exit(0);
}

/* The path is opened once, so that nothing which later takes its place is reached. */
void serve_agent(const struct step *step)
{
    HUTCH_AUTO_CLOSE int guest = step_number(step, "socket_fd");
    HUTCH_AUTO_CLOSE int agent = path_open(AT_FDCWD, step_text(step, "path"), 0);
    pid_t child = agent < 0 ? -1 : fork();
    if (child < 0)
        die("cannot reach the SSH agent: %s", strerror(errno));
    if (child > 0)
        return;
    prctl(PR_SET_NAME, "hutch-ssh");
    setsid();
    /* The guest's own descriptors come first, so both of these have higher numbers. */
    dup2(guest, GUEST_FD);
    dup2(agent, AGENT_FD);
    syscall(SYS_close_range, 0, GUEST_FD - 1, 0);
    syscall(SYS_close_range, AGENT_FD + 1, ~0U, 0);
    char request;
    while (read(GUEST_FD, &request, 1) == 1)
        answer_request();
    _exit(0);
}
