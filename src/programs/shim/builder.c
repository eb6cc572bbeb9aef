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

/* The host's files that the builder gets, as trees that are attached nowhere yet. */
struct trees {
    int storage;
    int work;
    int context;
    int resolver; /* -1 if there is none */
};

static void map_own_tree(int tree, const char *path)
{
    if (tree_map_ids(tree, container_user_namespace(), TOP_MOUNT) < 0)
        die("cannot give '%s' to the builder, because its file system has no idmapped mounts "
            "(%s); " STAGE_ID_MAPPING_REMEDY,
            path, strerror(errno));
}

/* As with a read-only volume, a context that every user may read can do without the mapping. */
static void map_context(int tree, const char *path)
{
    if (tree_map_ids(tree, container_user_namespace(), ALL_MOUNTS) == 0 ||
        tree_map_ids(tree, container_user_namespace(), TOP_MOUNT) == 0)
        return;
    struct stat status;
    if (fstat(tree, &status) < 0 || !(status.st_mode & S_IROTH))
        map_own_tree(tree, path);
}

/* This needs the shim's own privileges, so it comes before the builder's user namespace. */
static struct trees copy_trees(const struct step *step)
{
    enter_mount_namespace();
    const char *resolver = step_find(step, "resolver");
    const struct trees trees = { .storage = copy_tree(step_text(step, "storage")),
                                 .work = copy_tree(step_text(step, "work")),
                                 .context = copy_tree(step_text(step, "context")),
                                 .resolver = resolver ? copy_tree(resolver) : -1 };
    if (!step_number(step, "host_root"))
        return trees;
    map_own_tree(trees.storage, step_text(step, "storage"));
    map_own_tree(trees.work, step_text(step, "work"));
    map_context(trees.context, step_text(step, "context"));
    if (resolver)
        map_own_tree(trees.resolver, resolver);
    return trees;
}

/* Gives up the ids of the host's root, for those that the user namespace has as its root. */
static void leave_host_root(const struct step *step)
{
    if (syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, 0, 0, 0) < 0 ||
        syscall(SYS_setresuid, 0, 0, 0) < 0)
        die("cannot become the builder's user: %s", strerror(errno));
    HUTCH_AUTO_FREE char **programs = step_list(step, "program");
    for (char **program = programs; *program; program++)
        if (access(*program, X_OK) < 0)
            die("a build does not run as the host's root, and only root can run '%s'; install it "
                "where every user can, such as in /usr/local/bin",
                *program);
}

static void mount_directories(const struct trees *trees)
{
    const struct {
        int tree;
        const char *target;
    } directories[] = {
        { trees->storage, HUTCH_BUILDER_STORAGE },
        { trees->work, HUTCH_BUILDER_WORK },
        { trees->context, HUTCH_BUILDER_CONTEXT },
    };
    if (mount("stage", HUTCH_BUILDER_STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        die("cannot mount on '" HUTCH_BUILDER_STAGE "': %s", strerror(errno));
    for (size_t i = 0; i < HUTCH_COUNT(directories); i++) {
        mkdir(directories[i].target, 0755);
        attach(directories[i].tree, directories[i].target);
    }
    make_read_only(HUTCH_BUILDER_CONTEXT);
}

static void prepare_mounts(const struct trees *trees)
{
    enter_mount_namespace();
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        die("cannot mount /proc: %s", strerror(errno));
    /* A step gets the builder's /sys, in which root could otherwise change the host's cgroups. This
     * also keeps the runtime from making cgroups, which a killed build would leave behind. */
    make_read_only("/sys");
    /* It gets the host's /dev/null and the like too, whose mode and owner root could change. */
    make_read_only("/dev");
    if (trees->resolver >= 0)
        attach(trees->resolver, "/etc/resolv.conf");
    mount_directories(trees);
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
    const struct trees trees = copy_trees(step);
    /* Steps inherit this score, so the OOM killer picks any of them before the user's programs. */
    write_kernel_file(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    /* Whoever made a user namespace has every capability in it, even with none outside. So if the
     * builder stayed outside, a step that runs as root could remove the fence. */
    if (setns(container_user_namespace(), CLONE_NEWUSER) < 0)
        die("cannot enter the builder's user namespace: %s", strerror(errno));
    if (step_number(step, "host_root"))
        leave_host_root(step);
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
    prepare_mounts(&trees);
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
}
