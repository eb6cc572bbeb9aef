#include "programs/shim/container/network.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "programs/fence/install.h"
#include "programs/shim/container/namespaces.h"
#include "programs/shim/stage/stage.h"
#include "wire/setup.h"

void enter_network(const struct step *step)
{
    (void)step;
    if (setns(container_network_namespace(), CLONE_NEWNET) < 0)
        die("cannot enter the network namespace (%s); as root hutch needs CAP_SYS_ADMIN",
            strerror(errno));
}

static _Noreturn void become_network_helper(int socket, int log, int namespace, char **argv)
{
    int null = open("/dev/null", O_RDWR);
    const int sources[] = {
        [STDIN_FILENO] = null,
        [STDOUT_FILENO] = null,
        [STDERR_FILENO] = log,
        [HUTCH_NETWORK_FD_READY] = socket,
        [HUTCH_NETWORK_FD_EXIT] = socket,
        [HUTCH_NETWORK_FD_NAMESPACE] = namespace,
    };
    /* The library passes the descriptors for the guest first, as 3 and up, and there are at least
     * three of them. So all of `sources` have higher numbers, and this overwrites none. */
    for (int fd = 0; fd < (int)HUTCH_COUNT(sources); fd++)
        dup2(sources[fd], fd);
    syscall(SYS_close_range, HUTCH_COUNT(sources), ~0U, 0);
    setsid();
    /* slirp4netns unmounts all that it does not need, and where mounts are shared, as under
     * systemd, that would unmount them on the host. */
    enter_mount_namespace();
    /* It parses the sandbox's packets, so it gets none of the caller's variables, such as secrets.
     */
    execve(argv[0], argv, (char *[]){ NULL });
    die("cannot run '%s': %s", argv[0], strerror(errno));
}

/* slirp4netns has to start in the host's network, so it is forked before the shim leaves that. */
void start_network(const struct step *step)
{
    HUTCH_AUTO_CLOSE int socket = step_number(step, "socket_fd");
    HUTCH_AUTO_CLOSE int log = step_number(step, "log_fd");
    int namespace = container_network_namespace();
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s", strerror(errno));
    if (child == 0)
        become_network_helper(socket, log, namespace, step_list(step, "word"));
    enter_network(step);
}

void fence_network(const struct step *step)
{
    HUTCH_AUTO_FREE char **words = step_list(step, "word");
    char message[512];
    int socket = fence_install(words, message, sizeof(message));
    if (socket < 0)
        die("%s", message);
    /* Closing the socket now would take a wait, so it stays open until the shim or the OCI runtime
     * exits. Neither passes it on to the guest. */
    fcntl(socket, F_SETFD, 0);
}
