/* hutch-shim: prepares a process of its own for host work, then becomes the program that does it.
 * Only the library that carries it calls it, so its arguments may change between versions.
 *
 *   hutch-shim PARENT_PID KEPT_FDS DIRECTORY [STEP...] -- PROGRAM [ARG...]
 *
 *   user                       enter a user namespace, with our id as root
 *   subids NEWUIDMAP FIRST N NEWGIDMAP FIRST N   the same, with subordinate ids from 1 up
 *   bus DIRECTORY              say where the user's D-Bus is
 *   network FD COUNT WORD...   enter a new network namespace, which the program of COUNT words
 *                              serves; FD is its socket and FD + 1 its log
 *   overlay OPTIONS TARGET     mount the root's overlay in a private mount namespace
 *   review OPTIONS TARGET      after that, mount a review volume's
 *   volume SOURCE TARGET       after that, mount a host path, which must still be a real path
 *   pause TIMEOUT_MS           pause the sandbox that descriptor 3 leads to while the program runs
 *   detach                     let the caller go on, and the program outlive it
 *   underlay TOP BELOW MARK    merge one layer into another
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "programs/shim/pause.h"
#include "programs/shim/underlay.h"
#include "programs/shim/volume.h"
#include "wire/setup.h"

#define die(...) (dprintf(STDERR_FILENO, __VA_ARGS__), _exit(1))

static pid_t expected_parent;

/* A killed caller must not leave work running that the next call would trip over. Entering a user
 * namespace undoes this, and so does a fork. */
static void die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != expected_parent)
        _exit(1);
}

static _Noreturn void refuse_user_namespace(const char *step)
{
    die("cannot %s (%s): this system restricts user namespaces; `hutch doctor` prints the fix\n",
        step, strerror(errno));
}

static void write_own(const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/%s", name);
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        refuse_user_namespace("map ids");
}

static void unshare_user(void)
{
    if (unshare(CLONE_NEWUSER) < 0)
        refuse_user_namespace("make a user namespace");
}

static void enter_with_own_id(char **arguments)
{
    (void)arguments;
    char uid_map[32];
    char gid_map[32];
    snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid());
    snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid());
    unshare_user();
    write_own("setgroups", "deny");
    write_own("uid_map", uid_map);
    write_own("gid_map", gid_map);
}

/* The setuid mapper has to be outside the namespace, so it is forked first and waits for `go`. */
static pid_t start_mapper(char **arguments, unsigned own_id, const int go[2])
{
    char pid[16];
    char id[16];
    snprintf(pid, sizeof(pid), "%d", getpid());
    snprintf(id, sizeof(id), "%u", own_id);
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s\n", strerror(errno));
    if (child > 0)
        return child;
    char byte;
    close(go[1]);
    if (read(go[0], &byte, 1) != 1)
        _exit(1);
    execl(arguments[0], arguments[0], pid, "0", id, "1", "1", arguments[1], arguments[2], NULL);
    die("cannot run %s: %s\n", arguments[0], strerror(errno));
}

static void enter_with_subordinate_ids(char **arguments)
{
    int go[2];
    if (pipe2(go, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s\n", strerror(errno));
    pid_t mappers[] = { start_mapper(arguments, geteuid(), go),
                        start_mapper(arguments + 3, getegid(), go) };
    unshare_user();
    if (write(go[1], "ug", HUTCH_COUNT(mappers)) < 0)
        die("cannot start the id mappers: %s\n", strerror(errno));
    /* A mapper that fails has said why. */
    for (size_t i = 0; i < HUTCH_COUNT(mappers); i++) {
        int status;
        if (waitpid(mappers[i], &status, 0) < 0 || status != 0)
            _exit(1);
    }
}

static void find_bus(char **arguments)
{
    char address[128];
    snprintf(address, sizeof(address), "unix:path=%s/bus", arguments[0]);
    setenv("XDG_RUNTIME_DIR", arguments[0], 1);
    setenv("DBUS_SESSION_BUS_ADDRESS", address, 1);
}

/* A child makes it, since in a user namespace there is no way back to the host's. */
static void open_new_network(int fd)
{
    int status = -1;
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWNET | CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        int opened = open("/proc/self/ns/net", O_RDONLY);
        _exit(opened != fd && (dup2(opened, fd) < 0 || close(opened) < 0));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        die("cannot make a network namespace (%s); as root hutch needs CAP_SYS_ADMIN, and as a "
            "normal user it needs user namespaces\n",
            strerror(errno));
}

static void leave_host_mounts(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        die("cannot make a mount namespace (%s); hutch needs user namespaces, or as root "
            "CAP_SYS_ADMIN, which a container has only when it is privileged\n",
            strerror(errno));
}

static _Noreturn void become_network(int socket, int log, int namespace, char **argv)
{
    int null = open("/dev/null", O_RDWR);
    const int sources[] = { null,
                            null,
                            log,
                            [HUTCH_NETWORK_FD_READY] = socket,
                            [HUTCH_NETWORK_FD_EXIT] = socket,
                            [HUTCH_NETWORK_FD_NAMESPACE] = namespace };
    for (int fd = 0; fd < (int)HUTCH_COUNT(sources); fd++)
        dup2(sources[fd], fd);
    syscall(SYS_close_range, HUTCH_COUNT(sources), ~0U, 0);
    setsid();
    /* It holds a descriptor for each connection, and for each UDP flow for minutes after. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    /* slirp4netns unmounts all that it does not need, and where mounts are shared, as under
     * systemd, that would unmount them on the host. */
    leave_host_mounts();
    execv(argv[0], argv);
    die("cannot run '%s': %s\n", argv[0], strerror(errno));
}

static void enter_network(char **arguments)
{
    int socket = (int)strtol(arguments[0], NULL, 10);
    int log = socket + 1;
    int namespace = socket + 2;
    open_new_network(namespace);
    pid_t child = fork();
    if (child == 0) {
        arguments[2 + strtol(arguments[1], NULL, 10)] = NULL;
        become_network(socket, log, namespace, arguments + 2);
    }
    if (child < 0 || setns(namespace, CLONE_NEWNET) < 0)
        die("cannot enter the network namespace: %s\n", strerror(errno));
    syscall(SYS_close_range, socket, namespace, 0);
}

static void mount_overlay(char **arguments)
{
    leave_host_mounts();
    if (mount("overlay", arguments[1], "overlay", MS_NODEV, arguments[0]) < 0)
        die("cannot mount the overlay root (%s); it needs Linux 5.12, and HUTCH_HOME on a local "
            "file system such as ext4, xfs or btrfs\n",
            strerror(errno));
}

static void mount_review(char **arguments)
{
    if (mount("overlay", arguments[1], "overlay", MS_NODEV | MS_NOSUID, arguments[0]) < 0)
        die("cannot mount a review volume (%s); choose a directory on a local file system, with no "
            "mount below it\n",
            strerror(errno));
}

static void mount_volume(char **arguments)
{
    const char *cause = volume_mount(arguments[0], arguments[1]);
    if (cause)
        die("cannot mount the volume '%s' (%s); restore it, and start the sandbox again\n",
            arguments[0], cause);
}

static void pause_sandbox(char **arguments)
{
    die_with_parent();
    expected_parent = getpid();
    pause_while_child_runs(3, (int)strtol(arguments[0], NULL, 10));
}

static void merge_layers(char **arguments)
{
    if (!underlay(arguments[0], arguments[1], arguments[2]))
        die("cannot merge the files of the earlier checkpoint: %s\n", strerror(errno));
}

static bool is_detached;

static void detach(char **arguments)
{
    (void)arguments;
    pid_t child = fork();
    if (child < 0)
        die("cannot fork: %s\n", strerror(errno));
    if (child > 0)
        _exit(0);
    setsid();
    /* The caller waits until its pipes are closed. */
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    is_detached = true;
}

static const struct {
    const char *name;
    int argument_count;
    void (*run)(char **arguments);
} steps[] = {
    { "user", 0, enter_with_own_id }, { "subids", 6, enter_with_subordinate_ids },
    { "bus", 1, find_bus },           { "network", 2, enter_network },
    { "overlay", 2, mount_overlay },  { "review", 2, mount_review },
    { "underlay", 3, merge_layers },  { "volume", 2, mount_volume },
    { "pause", 1, pause_sandbox },    { "detach", 0, detach },
};

/* Returns how many words the step took. */
static int run_step(char **words, int count)
{
    for (size_t i = 0; i < HUTCH_COUNT(steps); i++) {
        if (strcmp(words[0], steps[i].name) == 0 && steps[i].argument_count < count) {
            steps[i].run(words + 1);
            return 1 + steps[i].argument_count +
                   (steps[i].run == enter_network ? (int)strtol(words[2], NULL, 10) : 0);
        }
    }
    die("hutch-shim: unknown step '%s'\n", words[0]);
}

int main(int argc, char **argv)
{
    int next = 4;
    if (argc < next + 2)
        die("hutch starts this program; it is not for direct use\n");
    /* Nothing that the host program leaked may reach a sandbox. */
    syscall(SYS_close_range, 3 + strtol(argv[2], NULL, 10), ~0U, 0);
    if (chdir(argv[3]) < 0)
        die("cannot enter '%s': %s\n", argv[3], strerror(errno));
    umask(022);
    expected_parent = (pid_t)strtol(argv[1], NULL, 10);
    while (next < argc - 2 && strcmp(argv[next], "--") != 0)
        next += run_step(argv + next, argc - 2 - next);

    if (!is_detached)
        die_with_parent();
    /* Meant for the caller's service manager; a runtime would take them for the container's. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_FDS");
    execv(argv[next + 1], argv + next + 1);
    die("cannot run '%s': %s\n", argv[next + 1], strerror(errno));
}
