#include "programs/shim/container/container.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process/start_time.h"
#include "programs/shim/container/namespaces.h"
#include "programs/shim/container/root.h"
#include "programs/shim/kernel.h"
#include "programs/shim/stage/stage.h"
#include "wire/attach.h"

enum {
    CAPABILITIES_VERSION_3 = 0x20080522,
    JOIN_SESSION_KEYRING = 1,
    CLOSE_ON_EXEC = 1 << 2, /* CLOSE_RANGE_CLOEXEC */
};

/* The child's end of a socket to the parent. The parent sends a byte when it has written the pid
 * file, so no guest ever runs that a stop could not find. The child sends a byte before it starts
 * the guest, and a second one if that fails. */
static int parent_socket = -1;

static void write_number(int directory, const char *file, unsigned long long number)
{
    HUTCH_AUTO_CLOSE int fd =
        openat(directory, file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || dprintf(fd, "%llu", number) < 0)
        die("cannot write the file '%s': %s", file, strerror(errno));
}

/* The parent still has the caller's ids, and so may write in the container's `directory`. */
static _Noreturn void supervise(const struct step *step, pid_t child, int socket, int directory)
{
    write_number(directory, step_text(step, "pid_file"), (unsigned)child);
    write_number(directory, step_text(step, "start_time_file"), hutch__process_start_time(child));
    send(socket, "", 1, MSG_NOSIGNAL);
    char bytes[2];
    if (recv(socket, bytes, sizeof(bytes), MSG_WAITALL) == 1)
        _exit(0);
    /* A child that exits has already printed the reason. */
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        die("the sandbox was killed by signal %d as it started", WTERMSIG(status));
    _exit(1);
}

/* These are raw system calls, since libc does not know of the fork. A namespace with one id forbids
 * setgroups(), and a normal user's groups give the container nothing that the user lacks. */
static void assume_ids(uid_t uid, gid_t gid)
{
    if ((syscall(SYS_setgroups, 0, NULL) < 0 && errno != EPERM) ||
        syscall(SYS_setresgid, gid, gid, gid) < 0 || syscall(SYS_setresuid, uid, uid, uid) < 0)
        die("cannot become the sandbox's user %u:%u: %s", uid, gid, strerror(errno));
}

void enter_container(const struct step *step)
{
    HUTCH_AUTO_CLOSE int directory = path_open(AT_FDCWD, ".", 0);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        die("cannot make a socket pair: %s", strerror(errno));
    enter_stage();
    if (setns(container_user_namespace(), CLONE_NEWUSER) < 0)
        die("cannot enter the sandbox's user namespace: %s", strerror(errno));
    pid_t child = fork_into(step_number(step, "namespaces"));
    if (child < 0)
        die("cannot make the sandbox's namespaces: %s", strerror(errno));
    close(ends[child == 0 ? 0 : 1]);
    if (child > 0)
        supervise(step, child, ends[0], directory);
    parent_socket = ends[1];

    assume_ids((uid_t)step_unsigned(step, "uid"), (gid_t)step_unsigned(step, "gid"));
    const char *hostname = step_text(step, "hostname");
    if (sethostname(hostname, strlen(hostname)) < 0)
        die("cannot set the host name: %s", strerror(errno));
    /* This leaves the caller's keys behind. It fails where the kernel has no keyrings, or the user
     * has too many, and the guest's filter refuses every call on keys in any case. */
    syscall(SYS_keyctl, JOIN_SESSION_KEYRING, NULL);
    open_root();
}

/* A user other than root keeps only its ambient capabilities when it starts a program. */
static bool limit_capabilities(uint64_t held)
{
    for (unsigned long number = 0; number < 64; number++) {
        bool is_kept = held & (UINT64_C(1) << number);
        if (!is_kept && prctl(PR_CAPBSET_DROP, number) < 0 && errno != EINVAL)
            return false;
    }
    uint64_t ambient = geteuid() == 0 ? 0 : held;
    uint32_t header[] = { CAPABILITIES_VERSION_3, 0 };
    /* Each half has an effective, a permitted and an inheritable set. */
    uint32_t sets[] = { (uint32_t)held,         (uint32_t)held,         (uint32_t)ambient,
                        (uint32_t)(held >> 32), (uint32_t)(held >> 32), (uint32_t)(ambient >> 32) };
    if (syscall(SYS_capset, header, sets) < 0)
        return false;
    for (unsigned long number = 0; number < 64; number++) {
        bool is_ambient = ambient & (UINT64_C(1) << number);
        if (is_ambient && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0UL, 0UL) < 0)
            return false;
    }
    return true;
}

/* The guest's directory was mounted last, on a path without links, so the image cannot have put
 * another program at this path. */
void start_guest(const struct step *step)
{
    if (!limit_capabilities(step_unsigned(step, "capabilities")) ||
        (step_number(step, "no_new_privileges") && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
        die("cannot drop the sandbox's privileges: %s", strerror(errno));
    if (syscall(SYS_close_range, step_number(step, "first_closed_fd"), ~0U, CLOSE_ON_EXEC) < 0)
        die("cannot close the host's descriptors: %s", strerror(errno));
    char byte;
    if (read(parent_socket, &byte, 1) != 1 || send(parent_socket, "", 1, MSG_NOSIGNAL) != 1)
        _exit(1);
    char *const argv[] = { HUTCH_GUEST_MOUNT "/guest", "init", NULL };
    execve(argv[0], argv, (char *[]){ "HOME=/", NULL });
    int cause = errno;
    send(parent_socket, "", 1, MSG_NOSIGNAL);
    die("cannot run the guest (%s); HUTCH_HOME must be on a file system that allows programs",
        strerror(cause));
}
