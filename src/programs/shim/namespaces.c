#include "programs/shim/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "programs/fence/install.h"
#include "programs/shim/mounts.h"
#include "programs/shim/network_settings.h"
#include "wire/setup.h"
#include "wire/user_namespace.h"

/* What newuidmap or newgidmap is to map. */
struct id_map {
    const char *mapper;
    unsigned own_id;
    const char *first;
    const char *count;
};

static _Noreturn void die_unprivileged(void)
{
    die(HUTCH_USER_NAMESPACE_UNPRIVILEGED " (%s)", strerror(errno));
}

static void write_proc_file(const char *path, const char *text)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && write(fd, text, strlen(text)) >= 0)
        return;
    if (errno == EPERM || errno == EACCES)
        die_unprivileged();
    die("cannot write %s: %s", path, strerror(errno));
}

static void enter_user_namespace(void)
{
    if (unshare(CLONE_NEWUSER) < 0)
        die(HUTCH_USER_NAMESPACE_REFUSED " (%s)", strerror(errno));
}

/* Ubuntu's AppArmor lets a user namespace be made, and then denies every capability in it. The
 * mappers work from outside and still succeed, so the program would be the first to fail, with a
 * message that says nothing of the cause. A UTS namespace needs CAP_SYS_ADMIN, takes microseconds
 * to make, and changes nothing for the program. */
static void check_privileges(void)
{
    if (unshare(CLONE_NEWUTS) < 0 && (errno == EPERM || errno == EACCES))
        die_unprivileged();
}

void map_own_id(const struct step *step)
{
    (void)step;
    char uid_map[32];
    char gid_map[32];
    snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid());
    snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid());
    enter_user_namespace();
    write_proc_file("/proc/self/setgroups", "deny");
    write_proc_file("/proc/self/uid_map", uid_map);
    write_proc_file("/proc/self/gid_map", gid_map);
    check_privileges();
}

/* The mapper (newuidmap or newgidmap) is setuid, which works only outside the new user namespace,
 * so it is forked before the shim enters that. It waits for a byte on `start_pipe`, which says that
 * the namespace exists. */
static pid_t fork_mapper(const struct id_map *map, const int start_pipe[2])
{
    char pid[16];
    char own_id[16];
    snprintf(pid, sizeof(pid), "%d", getpid());
    snprintf(own_id, sizeof(own_id), "%u", map->own_id);
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s", strerror(errno));
    if (child > 0)
        return child;
    char byte;
    close(start_pipe[1]);
    if (read(start_pipe[0], &byte, 1) != 1)
        _exit(1);
    /* Each range is three arguments: the first id inside, the first id outside, and a count. */
    execl(map->mapper, map->mapper, pid, "0", own_id, "1", "1", map->first, map->count, NULL);
    die("cannot run %s: %s", map->mapper, strerror(errno));
}

void map_subordinate_ids(const struct step *step)
{
    const struct id_map users = { .mapper = step_text(step, "uid_mapper"),
                                  .own_id = geteuid(),
                                  .first = step_text(step, "first_uid"),
                                  .count = step_text(step, "uid_count") };
    const struct id_map groups = { .mapper = step_text(step, "gid_mapper"),
                                   .own_id = getegid(),
                                   .first = step_text(step, "first_gid"),
                                   .count = step_text(step, "gid_count") };
    int start_pipe[2];
    if (pipe2(start_pipe, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s", strerror(errno));
    const pid_t mappers[] = { fork_mapper(&users, start_pipe), fork_mapper(&groups, start_pipe) };
    enter_user_namespace();
    const char byte_for_each[HUTCH_COUNT(mappers)] = { 0 };
    if (write(start_pipe[1], byte_for_each, sizeof(byte_for_each)) < 0)
        die("cannot start the id mappers: %s", strerror(errno));
    /* A mapper that fails has already printed the reason. */
    for (size_t i = 0; i < HUTCH_COUNT(mappers); i++) {
        int status;
        if (waitpid(mappers[i], &status, 0) < 0 || status != 0)
            _exit(1);
    }
    check_privileges();
}

static _Noreturn void die_without_network_namespace(void)
{
    die("cannot make a network namespace (%s); as root hutch needs CAP_SYS_ADMIN, and as a normal "
        "user it needs user namespaces",
        strerror(errno));
}

/* Returns a descriptor of a new network namespace, without entering it. slirp4netns has to start in
 * the host's network, and a process in a user namespace cannot go back there. So a child makes the
 * namespace, and leaves the descriptor in the descriptor table that it shares with this process. */
static int open_new_network(void)
{
    /* This only reserves a descriptor number, which the child overwrites with dup2(). */
    int namespace = open("/dev/null", O_RDONLY);
    if (namespace < 0)
        die("cannot open /dev/null: %s", strerror(errno));
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWNET | CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        int opened = open("/proc/self/ns/net", O_RDONLY);
        if (dup2(opened, namespace) < 0 || close(opened) < 0)
            _exit(1);
        _exit(0);
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        die_without_network_namespace();
    if (status != 0)
        die("cannot open the new network namespace; check that /proc is mounted");
    return namespace;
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
    /* slirp4netns holds a descriptor for each connection, and keeps that of a UDP flow open for
     * minutes, so its limit is raised. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* slirp4netns unmounts all that it does not need, and where mounts are shared, as under
     * systemd, that would unmount them on the host. */
    enter_mount_namespace();
    /* It parses the sandbox's packets, so it gets none of the caller's variables, such as secrets.
     */
    execve(argv[0], argv, (char *[]){ NULL });
    die("cannot run '%s': %s", argv[0], strerror(errno));
}

void start_network(const struct step *step)
{
    HUTCH_AUTO_CLOSE int socket = step_number(step, "socket_fd");
    HUTCH_AUTO_CLOSE int log = step_number(step, "log_fd");
    HUTCH_AUTO_CLOSE int namespace = open_new_network();
    pid_t child = fork();
    if (child == 0)
        become_network_helper(socket, log, namespace, step_list(step, "word"));
    if (child < 0 || setns(namespace, CLONE_NEWNET) < 0)
        die("cannot enter the network namespace: %s", strerror(errno));
    prepare_own_network();
}

void enter_new_network(const struct step *step)
{
    (void)step;
    if (unshare(CLONE_NEWNET) < 0)
        die_without_network_namespace();
    prepare_own_network();
}

void fence_network(const struct step *step)
{
    HUTCH_AUTO_FREE char **words = step_list(step, "word");
    char message[512];
    int socket = fence_install(words, message, sizeof(message));
    if (socket < 0)
        die("%s", message);
    /* The OCI runtime inherits the socket and passes it on to nobody. By the time that it exits,
     * closing the socket no longer takes a wait. */
    fcntl(socket, F_SETFD, 0);
}
