#include "programs/shim/container/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "programs/shim/container/network_settings.h"
#include "programs/shim/kernel.h"
#include "wire/user_namespace.h"

/* A namespace can be made only with a process in it. A holder is such a child, which exits when the
 * shim closes its end of `socket`. */
struct holder {
    pid_t pid;
    int socket;
};

static struct holder network_holder;
static int user_namespace = -1;
static int network_namespace = -1;

/* Like fork(), this returns twice. The child's `pid` is 0. */
static struct holder fork_holder(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        die("cannot make a socket pair: %s", strerror(errno));
    pid_t pid = fork_into(CLONE_NEWUSER);
    if (pid < 0)
        die(HUTCH_USER_NAMESPACE_REFUSED " (%s)", strerror(errno));
    close(ends[pid == 0 ? 0 : 1]);
    return (struct holder){ .pid = pid, .socket = ends[pid == 0 ? 1 : 0] };
}

static void end_holder(const struct holder *holder)
{
    shutdown(holder->socket, SHUT_RDWR);
    close(holder->socket);
    waitpid(holder->pid, NULL, 0);
}

static bool await_other_side(const struct holder *holder)
{
    char byte;
    return read(holder->socket, &byte, 1) == 1;
}

static void notify_other_side(const struct holder *holder)
{
    send(holder->socket, "", 1, MSG_NOSIGNAL);
}

static int open_of_holder(const struct holder *holder, const char *file, int flags)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", holder->pid, file);
    int fd = open(path, flags | O_CLOEXEC);
    if (fd < 0)
        die("cannot open %s (%s); check that /proc is mounted", path, strerror(errno));
    return fd;
}

/* Writes the holder's maps, and returns its user namespace. */
static int map_holder(const struct holder *holder, const char *uid_map, const char *gid_map)
{
    HUTCH_AUTO_CLOSE int directory = open_of_holder(holder, "", O_PATH);
    if (!write_kernel_file(directory, "uid_map", uid_map) ||
        !write_kernel_file(directory, "gid_map", gid_map))
        die("cannot give the sandbox its ids (%s); as root hutch needs CAP_SETUID and CAP_SETGID",
            strerror(errno));
    return open_of_holder(holder, "ns/user", O_RDONLY);
}

int open_id_mapping(const char *uid_map, const char *gid_map)
{
    struct holder holder = fork_holder();
    if (holder.pid == 0) {
        await_other_side(&holder);
        _exit(0);
    }
    int mapping = map_holder(&holder, uid_map, gid_map);
    end_holder(&holder);
    return mapping;
}

/* A network namespace takes longer to make than all the others together, so its holder does that
 * while the shim goes on. */
static _Noreturn void hold_network(const struct holder *holder, const struct step *step)
{
    if (unshare(CLONE_NEWNET) < 0)
        die("cannot make a network namespace (%s); the sysctl user.max_net_namespaces limits them",
            strerror(errno));
    /* The settings name groups, so they have to wait for the maps. */
    if (!await_other_side(holder))
        _exit(1);
    prepare_own_network(step_text(step, "first_ping_gid"), step_text(step, "last_ping_gid"));
    notify_other_side(holder);
    await_other_side(holder);
    _exit(0);
}

void make_namespaces(const struct step *step)
{
    const char *uid_map = step_text(step, "uid_map");
    const char *gid_map = step_text(step, "gid_map");
    if (!step_number(step, "network")) {
        user_namespace = open_id_mapping(uid_map, gid_map);
        return;
    }
    network_holder = fork_holder();
    if (network_holder.pid == 0)
        hold_network(&network_holder, step);
    user_namespace = map_holder(&network_holder, uid_map, gid_map);
    notify_other_side(&network_holder);
}

int container_user_namespace(void)
{
    return user_namespace;
}

int container_network_namespace(void)
{
    if (network_namespace >= 0)
        return network_namespace;
    /* A holder that fails has already printed the reason. */
    if (!await_other_side(&network_holder))
        _exit(1);
    network_namespace = open_of_holder(&network_holder, "ns/net", O_RDONLY);
    end_holder(&network_holder);
    return network_namespace;
}
