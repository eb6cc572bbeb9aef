#include "programs/guest/init/init.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "programs/guest/core/defaults.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/init/bridge.h"
#include "programs/guest/init/entrypoint.h"
#include "programs/guest/init/seccomp.h"
#include "programs/guest/init/workdir.h"
#include "programs/guest/process/launch.h"
#include "programs/guest/requests/usage.h"
#include "wire/setup.h"

/* The guest keeps what it holds, but no program that it starts can gain more than this. */
static void bound_capabilities(void)
{
    for (unsigned long number = 0; number < 64; number++)
        if ((HUTCH_GUEST_CAPABILITIES & ~defaults.capabilities) >> number & 1 &&
            prctl(PR_CAPBSET_DROP, number) < 0)
            die("cannot drop a capability: %s", strerror(errno));
}

/* Some runtimes drop a limit without a word. */
static void check_limit(const char *key, uint64_t wanted, uint64_t actual)
{
    /* Rounding is no failure. */
    if (wanted && (!actual || actual > wanted + wanted / 8 + 10))
        die("the runtime did not apply the option '%s'; choose another with --runtime", key);
}

static void network_ended(struct watch *watch, uint32_t events)
{
    (void)events;
    watch_close(watch);
    read_exit_log("its network process has ended; start it again");
    life_stop();
}

static void await_network(int fd)
{
    char byte;
    if (recv(fd, &byte, 1, MSG_PEEK) != 1)
        die("its network could not be set up");
    static struct watch watch = { .ready = network_ended };
    watch.fd = fd;
    watch_set(&watch, EPOLLRDHUP);
}

static bool is_own_tmpfs(dev_t device)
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

/* runc gives a tmpfs the mode of the directory that it covers. Through a link in the image, a
 * volume may in turn cover the tmpfs, and the mode of that is the host's. */
static void set_tmpfs_mode(const char *path, mode_t mode, uint32_t flags)
{
    struct stat status;
    if (stat(path, &status) == 0 && is_own_tmpfs(status.st_dev))
        chmod(path, mode);
    else if (!(flags & HUTCH_SETUP_RESTART))
        die("a link in the image makes another mount cover the tmpfs at '%s'; keep one of the two",
            path);
}

static void take_options(struct hutch__reader *in, uint32_t flags)
{
    struct limits limits = usage_limits();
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
        bridge_open(fd++, hutch__read_string(&sockets.items));
    if (flags & HUTCH_SETUP_SSH)
        bridge_open(bridge_listen(HUTCH_AGENT_SOCKET), HUTCH_HOST_AGENT_SOCKET);
    while (in->left && !in->failed) {
        const char *path = hutch__read_string(in);
        set_tmpfs_mode(path, hutch__read_u32(in), flags);
    }
}

uint32_t init_container(void)
{
    static const char *setup_bytes;
    struct hutch__reader in;
    struct hutch__exec_body body;
    setup_bytes = body_load(HUTCH_INIT_FD_SETUP, &in);
    if (!setup_bytes || !hutch__exec_body_read(&in, &body))
        die("the guest got no valid setup");
    uint32_t flags = hutch__read_u32(&in);
    defaults.capabilities = hutch__read_u64(&in);
    defaults.cwd = body.cwd;
    defaults.env = body.env;
    take_options(&in, flags);

    char message[LAUNCH_MESSAGE_SIZE];
    if (!account_resolve(&defaults.account, body.user, message, sizeof(message)))
        die("%s", message);
    if (!workdir_make(defaults.cwd, defaults.account.uid, defaults.account.gid) &&
        !(flags & HUTCH_SETUP_RESTART))
        workdir_die(defaults.cwd);
    bound_capabilities();
    if (!seccomp_install(defaults.capabilities))
        die("cannot install the system call filter: %s", strerror(errno));

    if (body.argv.count)
        entrypoint_start(HUTCH_INIT_FD_SETUP, hutch__read_string(&body.argv.items));
    else
        close(HUTCH_INIT_FD_SETUP);
    return flags;
}
