/* hutch-shim: prepares a process of its own for host work, then becomes the program that does it.
 * Only the library that carries it calls it, so its arguments may change between versions.
 *
 *   hutch-shim PARENT_PID KEPT_FDS DIRECTORY [STEP...] -- PROGRAM [ARG...]
 *
 *   user                                     enter a user namespace, with our id as root
 *   subids NEWUIDMAP FIRST N NEWGIDMAP FIRST N   the same, with subordinate ids from 1 up
 *   overlay OPTIONS TARGET                   mount an overlay in a private mount namespace
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"

#define die(...) (dprintf(STDERR_FILENO, __VA_ARGS__), _exit(1))

static _Noreturn void refuse_user_namespace(const char *step)
{
    die("cannot %s (%s): this system restricts user namespaces; allow them (see the sysctls "
        "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns), or run as "
        "root\n",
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

static void mount_overlay(char **arguments)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        die("cannot make a mount namespace (%s); hutch needs user namespaces, or as root "
            "CAP_SYS_ADMIN, which a container has only when it is privileged\n",
            strerror(errno));
    if (mount("overlay", arguments[1], "overlay", MS_NODEV, arguments[0]) < 0)
        die("cannot mount the overlay root (%s); it needs Linux 5.12, and HUTCH_HOME on a local "
            "file system such as ext4, xfs or btrfs\n",
            strerror(errno));
}

static const struct {
    const char *name;
    int argument_count;
    void (*run)(char **arguments);
} steps[] = {
    { "user", 0, enter_with_own_id },
    { "subids", 6, enter_with_subordinate_ids },
    { "overlay", 2, mount_overlay },
};

/* Returns how many words the step took. */
static int run_step(char **words, int count)
{
    for (size_t i = 0; i < HUTCH_COUNT(steps); i++) {
        if (strcmp(words[0], steps[i].name) == 0 && steps[i].argument_count < count) {
            steps[i].run(words + 1);
            return 1 + steps[i].argument_count;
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
    while (next < argc - 2 && strcmp(argv[next], "--") != 0)
        next += run_step(argv + next, argc - 2 - next);

    /* A killed caller must not leave work running that the next call would trip over. Set last,
     * because entering a user namespace clears it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != strtol(argv[1], NULL, 10))
        return 1;
    /* Meant for the caller's service manager; a runtime would take them for the container's. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("LISTEN_FDS");
    execv(argv[next + 1], argv + next + 1);
    die("cannot run '%s': %s\n", argv[next + 1], strerror(errno));
}
