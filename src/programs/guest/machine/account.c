#include "programs/guest/machine/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "programs/guest/core/guest.h"
#include "wire/machine.h"
#include "wire/setup.h"

#define CAPABILITIES_TO_CHANGE_USER (HUTCH_CAP(KILL) | HUTCH_CAP(SETUID) | HUTCH_CAP(SETGID))

enum { CAPABILITIES_VERSION_3 = 0x20080522 };

struct account default_account;

static bool parse_id(const char *text, unsigned *id)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    *id = (unsigned)value;
    return *text >= '0' && *text <= '9' && !*end && value < UINT32_MAX;
}

static bool is_plain_or_missing(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 || S_ISREG(status.st_mode);
}

bool account_database_is_readable(void)
{
    return is_plain_or_missing("/etc/passwd") && is_plain_or_missing("/etc/group");
}

static bool resolve_group(const char *name, gid_t *gid)
{
    if (parse_id(name, gid))
        return true;
    const struct group *entry = account_database_is_readable() ? getgrnam(name) : NULL;
    *gid = entry ? entry->gr_gid : 0;
    return entry || strcmp(name, "root") == 0;
}

void account_set_home(struct account *account, const char *home)
{
    snprintf(account->home_entry, sizeof(account->home_entry), "HOME=%s", home);
}

static void set_name(struct account *account, const struct passwd *entry)
{
    size_t size = sizeof(account->user_entry);
    if (entry || account->uid == 0)
        snprintf(account->user_entry, size, "USER=%s", entry ? entry->pw_name : "root");
    else
        snprintf(account->user_entry, size, "USER=" HUTCH_USER_NAME_PREFIX "%u", account->uid);
}

/* Programs such as tmux run $SHELL, so it must not be one that only refuses a login. */
static void set_shell(struct account *account, const struct passwd *entry)
{
    const char *shell = entry ? entry->pw_shell : "";
    const char *name = strrchr(shell, '/');
    if (!name || strcmp(name, "/nologin") == 0 || strcmp(name, "/false") == 0 ||
        access(shell, X_OK) < 0)
        shell = "/bin/sh";
    account->shell_entry[0] = '\0';
    if (access(shell, X_OK) == 0)
        snprintf(account->shell_entry, sizeof(account->shell_entry), "SHELL=%s", shell);
}

bool account_resolve(struct account *account, const char *spec, char *message, size_t size)
{
    char name[256];
    int length = (int)strcspn(spec, ":");
    snprintf(name, sizeof(name), "%.*s", length, spec);
    const char *group = spec[length] ? spec + length + 1 : NULL;

    bool numeric = parse_id(name, &account->uid);
    const struct passwd *entry = NULL;
    if (account_database_is_readable())
        entry = numeric ? getpwuid(account->uid) : getpwnam(name);
    if (!entry && !numeric && strcmp(name, "root") != 0) {
        snprintf(message, size, "the sandbox has no user '%s'; add it, or give a numeric id", name);
        return false;
    }
    if (!numeric)
        account->uid = entry ? entry->pw_uid : 0;
    account->gid = entry ? entry->pw_gid : 0;
    account->is_listed = entry != NULL;
    account_set_home(account, entry && *entry->pw_dir ? entry->pw_dir : "/");
    set_name(account, entry);
    set_shell(account, entry);
    if (group && !resolve_group(group, &account->gid)) {
        snprintf(message, size, "the sandbox has no group '%.200s'; add it, or give a numeric id",
                 group);
        return false;
    }
    account->group_count = ACCOUNT_GROUPS_MAX;
    if (!entry || group ||
        getgrouplist(entry->pw_name, account->gid, account->groups, &account->group_count) < 0) {
        account->groups[0] = account->gid;
        account->group_count = 1;
    }
    return true;
}

bool account_limit_capabilities(uint64_t kept)
{
    uint32_t header[] = { CAPABILITIES_VERSION_3, 0 };
    uint32_t low = (uint32_t)kept;
    uint32_t high = (uint32_t)(kept >> 32);
    /* Each half has an effective, a permitted and an inheritable set. */
    uint32_t sets[] = { low, low, 0, high, high, 0 };
    return syscall(SYS_capset, header, sets) == 0;
}

bool account_assume(const struct account *account, char *message, size_t size)
{
    uid_t uid = account->uid;
    gid_t gid = account->gid;
    if (!guest.is_init && uid == default_account.uid && gid == default_account.gid)
        return true;
    /* Changing user needs SETUID and SETGID. KILL is required too, because the guest could not
     * otherwise kill another user's process at its deadline. */
    if (!guest.is_init &&
        (guest.command_capabilities & CAPABILITIES_TO_CHANGE_USER) != CAPABILITIES_TO_CHANGE_USER) {
        snprintf(message, size,
                 "cannot run as user %u:%u: that needs a sandbox whose user is root, with the "
                 "capabilities KILL, SETUID and SETGID",
                 uid, gid);
        return false;
    }
    /* These are raw system calls, because after vfork libc's wrappers would signal the threads of
     * the parent, whose memory we share. EPERM from setgroups is ignored: a user namespace with
     * only one mapped id forbids that call, and has no other groups to drop. */
    if ((syscall(SYS_setgroups, account->group_count, account->groups) == 0 || errno == EPERM) &&
        syscall(SYS_setresgid, gid, gid, gid) == 0 && syscall(SYS_setresuid, uid, uid, uid) == 0 &&
        account_limit_capabilities(uid == 0 ? guest.command_capabilities : 0))
        return true;
    snprintf(
        message, size, "cannot run as user %u:%u: %s", uid, gid,
        errno == EINVAL
            ? "these ids do not exist in the sandbox; give your account a large enough range in "
              "/etc/subuid and /etc/subgid, or choose the sandbox's own user"
            : strerror(errno));
    return false;
}

uint64_t account_own_capabilities(void)
{
    uint32_t header[] = { CAPABILITIES_VERSION_3, 0 };
    uint32_t sets[6] = { 0 };
    syscall(SYS_capget, header, sets);
    /* These two words are the high and the low half of the effective set. */
    return (uint64_t)sets[3] << 32 | sets[0];
}
