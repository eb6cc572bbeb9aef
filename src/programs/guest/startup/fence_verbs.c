#include "programs/guest/startup/fence_verbs.h"

#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "programs/fence/install.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/oom_score.h"
#include "programs/guest/machine/account.h"
#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/startup/main_verbs.h"
#include "wire/attach.h"
#include "wire/fence.h"

enum { FENCE_WAIT_MS = 20000, GATEWAY_WAIT_MS = 10000, POLL_US = 1000, MESSAGE_SIZE = 512 };

int fence_verb_run(char **words)
{
    char message[MESSAGE_SIZE];
    if (fence_install(words, message, sizeof(message)) >= 0)
        return 0;
    dprintf(STDERR_FILENO, "%s\n", message);
    return 1;
}

int find_guest_verb_run(char **directories)
{
    for (int i = 0; directories[i]; i++) {
        if (chdir(directories[i]) < 0)
            die("cannot enter '%s': %s\n", directories[i], strerror(errno));
        struct stat status;
        if (lstat("guest", &status) < 0) {
            if (errno != ENOENT)
                die("cannot look into '%s': %s\n", directories[i], strerror(errno));
        } else if (!S_ISDIR(status.st_mode) && status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) {
            return dprintf(STDOUT_FILENO, "%d\n", i) < 0;
        }
    }
    return 0;
}

static bool await(bool (*is_done)(void), uint64_t limit_ms)
{
    uint64_t deadline = hutch__now_ms() + limit_ms;
    while (!is_done()) {
        if (hutch__now_ms() >= deadline)
            return false;
        usleep(POLL_US);
    }
    return true;
}

static bool guest_listens_for_gateway(void)
{
    struct sockaddr_in address = loopback_at(HUTCH_PROXY_PORT);
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

/* Only root may change its bounding set. Any other user is instead barred from gaining capabilities
 * through a setuid program. */
static void keep_from_programs(uint64_t dropped)
{
    if (geteuid() != 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
            die("cannot give up new privileges: %s\n", strerror(errno));
        return;
    }
    for (unsigned long number = 0; number < 64; number++)
        if (dropped & (UINT64_C(1) << number) && prctl(PR_CAPBSET_DROP, number) < 0)
            die("cannot drop a capability: %s\n", strerror(errno));
}

/* Does what the engine would have done, had it started the program as that user. */
static void become_user(const char *user)
{
    static struct account root;
    static struct account account;
    char message[MESSAGE_SIZE];
    if (!account_resolve(&root, "0", message, sizeof(message)) ||
        !account_resolve(&account, user, message, sizeof(message)))
        die("%s\n", message);
    const char *home = getenv("HOME");
    if (!home || strcmp(home, account_home(&root)) == 0)
        putenv(account.home_entry);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        /* Without this, the user could not open /dev/stdout. It takes the capability CHOWN. */
        if (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
            fchown(fd, account.uid, account.gid) < 0)
            break;
    }
    if (setgroups((size_t)account.group_count, account.groups) < 0 || setgid(account.gid) < 0 ||
        setuid(account.uid) < 0)
        die("cannot run as user %u:%u: %s\n", account.uid, account.gid, strerror(errno));
}

/* A command could point a symbolic link elsewhere, and the next `exec` would then run the command's
 * own program, with the capabilities that this one is about to give up. */
static void check_own_directory(void)
{
    struct stat status;
    if (lstat(HUTCH_GUEST_MOUNT, &status) == 0 && S_ISLNK(status.st_mode))
        die("'" HUTCH_GUEST_MOUNT "' is a symbolic link, through which a command could remove the "
            "fence; change that path in the image\n");
}

void enter_verb_run(const char *flags, const char *user, const char *dropped, char **argv)
{
    if (!await(fence_is_installed, strstr(flags, HUTCH_ENTER_AWAIT_FENCE) ? FENCE_WAIT_MS : 0))
        die(HUTCH_FENCE_MISSING "; stop it, and start it with hutch\n");
    /* The program is safe without the gateway, so it runs even if this wait fails. */
    if (strstr(flags, HUTCH_ENTER_AWAIT_GATEWAY))
        await(guest_listens_for_gateway, GATEWAY_WAIT_MS);

    uint64_t mask = strtoull(dropped, NULL, 16);
    if (mask) {
        check_own_directory();
        keep_from_programs(mask);
    }
    if (strcmp(user, HUTCH_ENTER_SAME_USER) != 0)
        become_user(user);
    if (mask && !account_limit_capabilities(account_own_capabilities() & ~mask))
        die("cannot drop a capability: %s\n", strerror(errno));

    /* crun does not give an `exec` the score of its container. */
    oom_score_raise(HUTCH_OOM_SCORE_CONTAINER);
    exec_or_exit(argv);
}
