#include "programs/guest/startup/attach_verb.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/process/account.h"
#include "programs/guest/startup/workdir.h"
#include "wire/attach.h"
#include "wire/requests.h"

enum {
    RETRY_US = 500,
    CONNECT_TIMEOUT_MS = 5000,
};

static void find_sleep_infinity(const struct process *process, void *context)
{
    bool *found = context;
    if (proc_is_sleep_infinity(process->pid))
        *found = true;
}

/* Waits until the container's main process is likely to keep running. If it exits meanwhile, the
 * container ends, and this process with it. */
static void await_main_process(void)
{
    bool is_sleeping = false;
    uint64_t settled_at = hutch__now_ms() + HUTCH_SETTLE_MS;
    while (proc_each(find_sleep_infinity, &is_sleeping) && !is_sleeping &&
           hutch__now_ms() < settled_at)
        usleep(4 * RETRY_US);
}

/* Makes the working directory. If a new container's directory can be made or given to our user only
 * by root, this asks the host to run `guest own`, and exits. */
static void prepare_workdir(const char *workdir, bool is_new_container)
{
    bool exists = workdir_make(workdir, geteuid(), getegid());
    if (!is_new_container)
        return;
    bool needs_root =
        geteuid() != 0 && (exists ? workdir_is_engine_made(workdir) : errno == EACCES);
    if (needs_root) {
        dprintf(STDOUT_FILENO, HUTCH_ATTACH_NEEDS_WORKDIR "%u:%u\n", geteuid(), getegid());
        _exit(0);
    }
    if (!exists)
        workdir_die(workdir);
}

int own_verb_run(const char *workdir, const char *owner)
{
    char *rest;
    uid_t uid = (uid_t)strtoul(owner, &rest, 10);
    if (*rest == ':')
        rest++;
    gid_t gid = (gid_t)strtoul(rest, NULL, 10);
    umask(022);
    if (!workdir_make(workdir, geteuid(), getegid()))
        workdir_die(workdir);
    if (!workdir_is_engine_made(workdir) || lchown(workdir, uid, gid) == 0)
        return 0;
    /* On a read-only root, or without the capability CHOWN, the owner cannot be changed. That
     * follows from the sandbox's options, so it is not an error. */
    return errno == EROFS || errno == EPERM ? 0 : 1;
}

/* Containers may share a network namespace, and with it abstract socket names, so the name includes
 * the pid namespace. */
static socklen_t make_daemon_address(struct sockaddr_un *address)
{
    struct stat namespace = { 0 };
    stat("/proc/self/ns/pid", &namespace);
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "hutch-%llu-%u",
                          (unsigned long long)namespace.st_ino, geteuid());
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static _Noreturn void pass_stdio_to_daemon(int daemon, bool is_owner)
{
    pid_t pid = socket_trusted_peer(daemon);
    if (!pid)
        die("another user or container holds the guest's socket");
    /* A command runs as the same user as the daemon, and may have sent it SIGSTOP. */
    kill(pid, SIGCONT);
    dprintf(STDOUT_FILENO, HUTCH_ATTACH_READY "\n");
    const int fds[] = { STDIN_FILENO, STDOUT_FILENO };
    if (!descriptors_send(daemon, &is_owner, sizeof(is_owner), fds, HUTCH_COUNT(fds)))
        _exit(1);
    /* The daemon closes the socket when the link has ended. */
    char unused;
    _exit(read(daemon, &unused, 1) == 0 ? 0 : 1);
}

/* The engine has given us the container's user and environment, so commands inherit ours. */
static void inherit_defaults(const char *workdir)
{
    static struct hutch__buf env;
    char message[256];
    char user[32];
    snprintf(user, sizeof(user), "%u:%u", geteuid(), getegid());
    if (!account_resolve(&default_account, user, message, sizeof(message)))
        die("%s", message);
    /* If HOME is only this user's default, it is unset, so that a command that runs as another user
     * gets that user's home directory. */
    const char *home = getenv("HOME");
    if (home && strcmp(home, default_account.home_entry + strlen("HOME=")) == 0)
        unsetenv("HOME");
    hutch__write_strings(&env, (const char *const *)environ);
    struct hutch__reader in = { .next = env.data, .left = env.length, .failed = env.failed };
    guest.default_env = hutch__read_strings(&in);
    guest.default_cwd = workdir;
    guest.command_capabilities = account_own_capabilities();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

int attach_verb_run(const char *workdir, const char *flags)
{
    struct sockaddr_un address;
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    socklen_t size = make_daemon_address(&address);
    umask(022);
    /* With a gateway, the main process begins only once the daemon listens for that. */
    bool is_boot = strstr(flags, HUTCH_ATTACH_BOOT);
    bool has_gateway = strstr(flags, HUTCH_ATTACH_GATEWAY);
    if (is_boot && !has_gateway)
        await_main_process();
    prepare_workdir(workdir, strstr(flags, HUTCH_ATTACH_CREATED));

    /* When several hosts attach at once, the process whose bind succeeds starts the daemon. */
    for (uint64_t deadline = hutch__now_ms() + CONNECT_TIMEOUT_MS; hutch__now_ms() < deadline;
         usleep(RETRY_US)) {
        HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        if (connect(fd, generic, size) == 0) {
            if (is_boot && has_gateway)
                await_main_process();
            pass_stdio_to_daemon(fd, strstr(flags, HUTCH_ATTACH_OWNED));
        }
        /* The child calls listen(), because SO_PEERCRED gives clients the pid of the process that
         * called it, and they need the daemon's. */
        if (bind(fd, generic, size) == 0 && fork() == 0) {
            if (listen(fd, SOMAXCONN) < 0)
                die("cannot listen: %s", strerror(errno));
            inherit_defaults(workdir);
            return hutch__take_fd(&fd);
        }
    }
    die("cannot start the guest's daemon: %s", strerror(errno));
}
