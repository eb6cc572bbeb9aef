#include "programs/guest/startup/init.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "programs/guest/core/cgroup.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/machine/machine.h"
#include "programs/guest/machine/users.h"
#include "programs/guest/process/job.h"
#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/requests/shutdown.h"
#include "programs/guest/startup/seccomp.h"
#include "programs/guest/startup/socket_relay.h"
#include "programs/guest/startup/workdir.h"
#include "wire/attach.h"
#include "wire/main_process.h"
#include "wire/setup.h"

/* This much of the main process's last output is shown if it exits. */
enum { OUTPUT_KEPT = 1024 };

static struct {
    struct job *job;
    const char *program;
    bool is_optional; /* It is an entrypoint with the default command. */
    uint64_t settled_at;
    struct watch pipe;
    struct hutch__buf output;
} main_process;

static bool read_main_process_output(void)
{
    char chunk[4096];
    ssize_t got = read(main_process.pipe.fd, chunk, sizeof(chunk));
    if (got > 0)
        hutch__buf_append_tail(&main_process.output, chunk, (size_t)got, OUTPUT_KEPT);
    else if (got == 0)
        watch_close(&main_process.pipe);
    return got > 0;
}

static void main_process_output_ready(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    read_main_process_output();
}

static void main_process_ended(void *owner, const struct job_outcome *outcome)
{
    (void)owner;
    main_process.job = NULL;
    /* The reads are limited, because a child of the process could keep writing for ever. */
    for (int i = 0; i < 16 && read_main_process_output(); i++)
        continue;
    const struct hutch__exit *exit = &outcome->exit;
    int exit_code = exit->signal ? 128 + exit->signal : exit->code;
    if (main_process.is_optional && !outcome->failure && !guest.is_stopping) {
        write_exit_log("%s\n" HUTCH_ENTRYPOINT_EXITED "%d\n", hutch__buf_text(&main_process.output),
                       exit_code);
        return;
    }
    if (outcome->failure)
        write_exit_log("%s", outcome->message);
    else if (!guest.is_stopping)
        write_exit_log("its main process '%.200s' exited with %d, and must keep running; check "
                       "`command` and the image's entrypoint. %s%s",
                       main_process.program, exit_code,
                       main_process.output.length ? "Its output: " : "It printed nothing",
                       hutch__buf_text(&main_process.output));
    shutdown_begin();
}

/* Takes over `body_fd`, a file that begins with a struct hutch__exec_body. `program` names the
 * process in messages, and must stay valid. */
static void start_main_process(int body_fd, const char *program, uint32_t flags)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    main_process.pipe = (struct watch){ .fd = ends[0], .ready = main_process_output_ready };
    watch_set(&main_process.pipe, EPOLLIN);
    struct launch launch = { .fds = { [LAUNCH_STDIN] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                                      [LAUNCH_STDOUT] = ends[1],
                                      [LAUNCH_STDERR] = fcntl(ends[1], F_DUPFD_CLOEXEC, 0),
                                      [LAUNCH_BODY] = body_fd } };
    main_process.program = program;
    main_process.is_optional = flags & HUTCH_SETUP_DEFAULT_COMMAND;
    bool waits_longer = main_process.is_optional && !(flags & HUTCH_SETUP_RESTART);
    main_process.settled_at =
        hutch__now_ms() + (waits_longer ? HUTCH_ENTRYPOINT_SETTLE_MS : HUTCH_SETTLE_MS);
    main_process.job = job_start(&launch, 0, main_process_ended, NULL);
    if (!main_process.job)
        die("cannot start the main process: %s", strerror(errno));
}

bool init_main_process_settled(void)
{
    if (!main_process.job)
        return !guest.is_stopping;
    return hutch__now_ms() >= main_process.settled_at || proc_has_idle_process();
}

/* Drops the guest's extra capabilities from the bounding set. The guest keeps them, but no program
 * that it starts can gain them. */
static void limit_bounding_set(void)
{
    uint64_t guest_only = account_own_capabilities() & ~guest.command_capabilities;
    for (unsigned long number = 0; number < 64; number++) {
        if (guest_only & (UINT64_C(1) << number) && prctl(PR_CAPBSET_DROP, number) < 0)
            die("cannot drop a capability: %s", strerror(errno));
    }
}

/* Some runtimes silently ignore a limit. */
static void check_limit(const char *key, uint64_t wanted, uint64_t actual)
{
    /* The runtime may round the limit up a little. */
    if (wanted && (!actual || actual > wanted + wanted / 8 + 10))
        die("the runtime did not apply the option '%s'; leave --runtime out", key);
}

static void network_ended(struct watch *watch, uint32_t events)
{
    (void)events;
    watch_close(watch);
    write_exit_log("its network process has ended; start it again");
    shutdown_begin();
}

/* slirp4netns writes one byte to this socket when the network is ready. The socket closes when
 * slirp4netns exits. */
static void await_network(int fd)
{
    char byte;
    if (recv(fd, &byte, 1, MSG_PEEK) != 1)
        die("its network could not be set up");
    static struct watch watch = { .ready = network_ended };
    watch.fd = fd;
    watch_set(&watch, EPOLLRDHUP);
}

static bool is_hutch_tmpfs(dev_t device)
{
    char numbers[32];
    snprintf(numbers, sizeof(numbers), " %u:%u / ", major(device), minor(device));
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    HUTCH_AUTO_FREE char *line = NULL;
    bool found = false;
    for (size_t size = 0; mounts && !found && getline(&line, &size, mounts) > 0;)
        found = strstr(line, numbers) && strstr(line, " - tmpfs " HUTCH_TMPFS_SOURCE " ");
    if (mounts)
        fclose(mounts);
    return found;
}

/* runc gives a tmpfs the mode of the directory that it is mounted on, so the guest sets the mode
 * again. Through a symbolic link in the image, a volume can end up mounted over the tmpfs. The mode
 * is then left alone, because the volume's directory belongs to the host. */
static void set_tmpfs_mode(const char *path, mode_t mode, uint32_t flags)
{
    struct stat status;
    if (stat(path, &status) == 0 && is_hutch_tmpfs(status.st_dev))
        chmod(path, mode);
    else if (!(flags & HUTCH_SETUP_RESTART))
        die("a link in the image makes another mount cover the tmpfs at '%s'; keep one of the two",
            path);
}

static void apply_setup_options(struct hutch__reader *in, uint32_t flags)
{
    struct cgroup_limits limits = cgroup_limits();
    check_limit("memory", hutch__read_u64(in), limits.memory_bytes);
    check_limit("cpus", hutch__read_u64(in), limits.millicores);
    check_limit("pidsLimit", hutch__read_u64(in), limits.pids);
    if (flags & HUTCH_SETUP_KVM && access(HUTCH_KVM_DEVICE, R_OK | W_OK) < 0)
        die("a sandbox has none of your groups, and so cannot use /dev/kvm; as root, run `setfacl "
            "-m u:USER:rw /dev/kvm`");
    int fd = HUTCH_INIT_FD_OPTIONAL;
    if (flags & HUTCH_SETUP_NETWORK)
        await_network(fd++);
    struct hutch__strings sockets = hutch__read_strings(in);
    for (uint32_t i = 0; i < sockets.count; i++)
        socket_relay_start(fd++, hutch__read_string(&sockets.items));
    if (flags & HUTCH_SETUP_GATEWAY)
        gateway_ports_open();
    if (flags & HUTCH_SETUP_SSH)
        socket_relay_start_agent(fd);
    while (in->left && !in->failed) {
        const char *path = hutch__read_string(in);
        set_tmpfs_mode(path, hutch__read_u32(in), flags);
    }
}

uint32_t init_container(void)
{
    /* guest.default_cwd and guest.default_env point into these bytes, so they are never freed. */
    static const char *setup_bytes;
    struct hutch__reader in;
    struct hutch__exec_body body;
    setup_bytes = descriptor_read_file(HUTCH_INIT_FD_SETUP, &in);
    if (!setup_bytes || !hutch__exec_body_read(&in, &body))
        die("the guest got no valid setup");
    uint32_t flags = hutch__read_u32(&in);
    guest.default_cwd = hutch__read_string(&in);
    guest.command_capabilities = hutch__read_u64(&in);
    guest.default_env = body.env;
    apply_setup_options(&in, flags);

    char message[LAUNCH_MESSAGE_SIZE];
    if (!account_resolve(&default_account, body.user, message, sizeof(message)))
        die("%s", message);
    machine_complete();
    user_complete(&default_account);
    guest.git_variable = machine_git_variable();
    /* An image may name a working directory that none of its layers has. */
    if (strcmp(body.cwd, guest.default_cwd) != 0)
        workdir_make(body.cwd, default_account.uid, default_account.gid);
    if (!workdir_make(guest.default_cwd, default_account.uid, default_account.gid) &&
        !(flags & HUTCH_SETUP_RESTART))
        workdir_die(guest.default_cwd);
    /* A checkpoint has an empty directory of root's where the saved sandbox had a volume. */
    if (default_account.uid != geteuid() && !(flags & HUTCH_SETUP_RESTART))
        workdir_give(guest.default_cwd, default_account.uid, default_account.gid);
    limit_bounding_set();
    if (!seccomp_install(guest.command_capabilities, flags))
        die("cannot install the system call filter: %s", strerror(errno));
    /* This drops what only the filter needed, and the ambient set, which commands would inherit. */
    if (!account_limit_capabilities(guest.command_capabilities | HUTCH_GUEST_CAPABILITIES))
        die("cannot drop a capability: %s", strerror(errno));

    if (body.argv.count)
        start_main_process(HUTCH_INIT_FD_SETUP, hutch__read_string(&body.argv.items), flags);
    else
        close(HUTCH_INIT_FD_SETUP);
    return flags;
}

/* The file that write_exit_log() writes to lies in the container's directory on the host, so if it
 * has no hard link left, the sandbox's state has been deleted. An idle guest must not poll for
 * that. It watches the directory of its own program instead, which is mounted from HUTCH_HOME, and
 * polls only once that program has been deleted.
 *
 * It watches with dnotify (F_NOTIFY), because a user has only 128 inotify instances by default, and
 * sandboxes would use them all up. */
enum { DELETION_POLL_MS = 1000 };

static int guest_directory = -1;
static uint64_t deletion_check_at = NEVER;

void init_watch_for_deletion(void)
{
    guest_directory = open(HUTCH_GUEST_MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* If the kernel lacks dnotify, the guest has to poll from the start. */
    if (guest_directory < 0 || fcntl(guest_directory, F_NOTIFY, DN_DELETE | DN_MULTISHOT) < 0)
        deletion_check_at = 0;
    init_check_for_deletion();
}

void init_check_for_deletion(void)
{
    if (guest_directory >= 0 && faccessat(guest_directory, "guest", F_OK, 0) < 0)
        deletion_check_at = 0;
}

uint64_t init_deletion_tick(void)
{
    if (deletion_check_at == NEVER || guest.is_stopping)
        return NEVER;
    if (hutch__now_ms() < deletion_check_at)
        return deletion_check_at;
    struct stat status;
    if (fstat(HUTCH_INIT_FD_LOG, &status) == 0 && status.st_nlink == 0) {
        shutdown_begin();
        return 0;
    }
    deletion_check_at = hutch__now_ms() + DELETION_POLL_MS;
    return deletion_check_at;
}
