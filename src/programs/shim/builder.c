#include "programs/shim/builder.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "programs/shim/container/namespaces.h"
#include "programs/shim/kernel.h"
#include "programs/shim/parent.h"
#include "programs/shim/stage/stage.h"

enum { HELPER_POLL_MS = 20, EXIT_CODE_OF_SIGNAL_0 = 128 };

/* The library keeps a copy of the helper's end of the socket, so the helper's exit does not close
 * that. The helper is the shim's only child at this point. */
static void await_network(int socket)
{
    struct pollfd ready = { .fd = socket, .events = POLLIN };
    while (poll(&ready, 1, HELPER_POLL_MS) <= 0)
        if (waitpid(-1, NULL, WNOHANG) != 0)
            die(HUTCH_BUILDER_NO_NETWORK);
}

static int copy_tree(const char *path)
{
    HUTCH_AUTO_CLOSE int place = path_open(AT_FDCWD, path, 0);
    int tree = place < 0 ? -1 : tree_copy(place, ALL_MOUNTS);
    if (tree < 0)
        die("cannot mount '%s': %s", path, strerror(errno));
    return tree;
}

static void attach(int tree, const char *path)
{
    HUTCH_AUTO_CLOSE int place = path_open(AT_FDCWD, path, 0);
    if (place < 0 || tree_attach(tree, place) < 0)
        die("cannot mount on '%s': %s", path, strerror(errno));
}

static void make_read_only(const char *path)
{
    HUTCH_AUTO_CLOSE int place = path_open(AT_FDCWD, path, 0);
    if (place < 0 || tree_restrict(place, TREE_READ_ONLY, ALL_MOUNTS) < 0)
        die("cannot make '%s' read-only: %s", path, strerror(errno));
}

static void mount_directories(const struct step *step)
{
    /* The stage may hide these directories, so they are copied before it is mounted. */
    const struct {
        int tree;
        const char *target;
    } directories[] = {
        { copy_tree(step_text(step, "storage")), HUTCH_BUILDER_STORAGE },
        { copy_tree(step_text(step, "work")), HUTCH_BUILDER_WORK },
        { copy_tree(step_text(step, "context")), HUTCH_BUILDER_CONTEXT },
    };
    if (mount("stage", HUTCH_BUILDER_STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        die("cannot mount on '" HUTCH_BUILDER_STAGE "': %s", strerror(errno));
    for (size_t i = 0; i < HUTCH_COUNT(directories); i++) {
        mkdir(directories[i].target, 0755);
        attach(directories[i].tree, directories[i].target);
    }
    make_read_only(HUTCH_BUILDER_CONTEXT);
}

static void prepare_mounts(const struct step *step)
{
    enter_mount_namespace();
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        die("cannot mount /proc: %s", strerror(errno));
    /* A step gets the builder's /sys, in which root could otherwise change the host's cgroups. This
     * also keeps the runtime from making cgroups, which a killed build would leave behind. */
    make_read_only("/sys");
    /* It gets the host's /dev/null and the like too, whose mode and owner root could change. */
    make_read_only("/dev");
    const char *resolver = step_find(step, "resolver");
    if (resolver)
        attach(copy_tree(resolver), "/etc/resolv.conf");
    mount_directories(step);
    if (chdir(HUTCH_BUILDER_WORK) < 0)
        die("cannot enter '" HUTCH_BUILDER_WORK "': %s", strerror(errno));
}

/* The kernel reports the exit of a namespace's first process only when all the others have gone. */
static _Noreturn void supervise(pid_t builder, int network, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(builder, &status, WNOHANG) == 0)
        if (sigwaitinfo(signals, NULL) == SIGTERM)
            kill(builder, SIGKILL);
    if (network >= 0) {
        shutdown(network, SHUT_RDWR);
        wait(NULL);
    }
    _exit(WIFSIGNALED(status) ? EXIT_CODE_OF_SIGNAL_0 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* A parent in another PID namespace has no pid here. So its end of a pipe tells whether it had
 * already died. */
static void die_with_supervisor(const int pipe_ends[2])
{
    expect_parent(0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(pipe_ends[1]);
    if (poll(&(struct pollfd){ .fd = pipe_ends[0], .events = POLLIN }, 1, 0) != 0)
        _exit(1);
}

void enclose_builder(const struct step *step)
{
    int network = step_find(step, "network_fd") ? step_number(step, "network_fd") : -1;
    if (network >= 0)
        await_network(network);
    /* Whoever made a user namespace has every capability in it, even with none outside. So if the
     * builder stayed outside, a step that runs as root could remove the fence. */
    if (setns(container_user_namespace(), CLONE_NEWUSER) < 0)
        die("cannot enter the builder's user namespace: %s", strerror(errno));
    die_with_parent();

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int pipe_ends[2];
    pid_t builder = pipe2(pipe_ends, O_CLOEXEC) < 0 ? -1 : fork_into(CLONE_NEWPID);
    if (builder < 0)
        die("cannot make a PID namespace: %s", strerror(errno));
    if (builder > 0)
        supervise(builder, network, &signals);

    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    die_with_supervisor(pipe_ends);
    prepare_mounts(step);
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
}
