#include "programs/guest/startup/attach_verb.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#include "base/clock.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/machine/machine.h"
#include "programs/guest/machine/users.h"
#include "programs/guest/startup/workdir.h"
#include "wire/attach.h"
#include "wire/main_process.h"

enum {
    RETRY_US = 500,
    CONNECT_TIMEOUT_MS = 5000,
};

/* Waits until the container's main process is likely to keep running. If it exits meanwhile, the
 * container ends, and this process with it. */
static void await_main_process(const char *flags)
{
    bool has_entrypoint = strstr(flags, HUTCH_ATTACH_ENTRYPOINT);
    uint64_t settled_at =
        hutch__now_ms() + (has_entrypoint ? HUTCH_ENTRYPOINT_SETTLE_MS : HUTCH_SETTLE_MS);
    while (!proc_has_idle_process() && hutch__now_ms() < settled_at)
        usleep(4 * RETRY_US);
}

static void resolve_account(struct account *account, uid_t uid, gid_t gid)
{
    char message[256];
    char user[32];
    snprintf(user, sizeof(user), "%u:%u", uid, gid);
    if (!account_resolve(account, user, message, sizeof(message)))
        die("%s", message);
}

static bool root_could_complete_machine(void)
{
    struct statvfs root;
    if (statvfs("/", &root) == 0 && root.f_flag & ST_RDONLY)
        return false;
    static struct account account;
    resolve_account(&account, geteuid(), getegid());
    return machine_is_incomplete() || user_is_incomplete(&account);
}

/* Makes the working directory. If a new container needs something that only root can give to our
 * user, this asks the host to run `guest own`, and exits. */
static void prepare_container(const char *workdir, const char *flags)
{
    bool exists = workdir_make(workdir, geteuid(), getegid());
    if (!strstr(flags, HUTCH_ATTACH_CREATED))
        return;
    bool can_ask_root = geteuid() != 0 && strstr(flags, HUTCH_ATTACH_HAS_ROOT);
    if (!exists && !(can_ask_root && errno == EACCES))
        workdir_die(workdir);
    if (can_ask_root &&
        (!exists || workdir_is_engine_made(workdir) || root_could_complete_machine())) {
        dprintf(STDOUT_FILENO, HUTCH_ATTACH_NEEDS_ROOT "%u:%u\n", geteuid(), getegid());
        _exit(0);
    }
}

int own_verb_run(const char *workdir, const char *owner)
{
    char *rest;
    uid_t uid = (uid_t)strtoul(owner, &rest, 10);
    if (*rest == ':')
        rest++;
    gid_t gid = (gid_t)strtoul(rest, NULL, 10);
    umask(022);
    static struct account account;
    resolve_account(&account, uid, gid);
    machine_complete();
    machine_unmark_ping();
    user_complete(&account);
    /* Without the capability DAC_OVERRIDE, even root may be unable to reach an existing directory.
     */
    if (!workdir_make(workdir, geteuid(), getegid()) && errno != EACCES)
        workdir_die(workdir);
    if (workdir_give(workdir, uid, gid))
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
static void inherit_defaults(const char *workdir, const char *flags)
{
    static struct hutch__buf env;
    resolve_account(&default_account, geteuid(), getegid());
    /* If HOME is only the engine's default for this user, it is unset. A command then gets the home
     * directory of the user that it runs as, which hutch may have made since. */
    const char *home = getenv("HOME");
    if (home && !strstr(flags, HUTCH_ATTACH_KEEP_HOME) &&
        (strcmp(home, account_home(&default_account)) == 0 || strcmp(home, "/") == 0 || !*home))
        unsetenv("HOME");
    machine_complete();
    user_complete(&default_account);
    guest.git_variable = machine_git_variable();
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
    prepare_container(workdir, flags);
    if (is_boot && !has_gateway)
        await_main_process(flags);

    /* When several hosts attach at once, the process whose bind succeeds starts the daemon. */
    for (uint64_t deadline = hutch__now_ms() + CONNECT_TIMEOUT_MS; hutch__now_ms() < deadline;
         usleep(RETRY_US)) {
        HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        if (connect(fd, generic, size) == 0) {
            if (is_boot && has_gateway)
                await_main_process(flags);
            pass_stdio_to_daemon(fd, strstr(flags, HUTCH_ATTACH_OWNED));
        }
        /* The child calls listen(), because SO_PEERCRED gives clients the pid of the process that
         * called it, and they need the daemon's. */
        if (bind(fd, generic, size) == 0 && fork() == 0) {
            if (listen(fd, SOMAXCONN) < 0)
                die("cannot listen: %s", strerror(errno));
            inherit_defaults(workdir, flags);
            return hutch__take_fd(&fd);
        }
    }
    die("cannot start the guest's daemon: %s", strerror(errno));
}
