/* Looks up the user that a command runs as, in the container's own /etc/passwd and /etc/group, and
 * switches to that user. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

enum { ACCOUNT_GROUPS_MAX = 256, ACCOUNT_TEXT_MAX = 500 };

struct account {
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[ACCOUNT_GROUPS_MAX];
    bool is_listed; /* /etc/passwd has a line for it. */
    /* These are the environment entries HOME=..., USER=... and SHELL=... The last is empty if the
     * image has no shell. */
    char home_entry[sizeof("HOME=") + ACCOUNT_TEXT_MAX];
    char user_entry[sizeof("USER=") + ACCOUNT_TEXT_MAX];
    char shell_entry[sizeof("SHELL=") + ACCOUNT_TEXT_MAX];
};

static inline const char *account_home(const struct account *account)
{
    return account->home_entry + strlen("HOME=");
}

static inline const char *account_name(const struct account *account)
{
    return account->user_entry + strlen("USER=");
}

void account_set_home(struct account *account, const char *home);

/* A command that names no user runs as this account. It is set before any keeper is forked. */
extern struct account default_account;

/* `spec` is NAME or UID, with an optional :GROUP. On failure, `message` explains the cause. */
bool account_resolve(struct account *account, const char *spec, char *message, size_t size);
/* Switches to the account, and gives up the capabilities that only the guest may hold. On failure,
 * `message` explains the cause. The call is safe after vfork. */
bool account_assume(const struct account *account, char *message, size_t size);
uint64_t account_own_capabilities(void);
/* Keeps only these capabilities, and makes none inheritable. */
bool account_limit_capabilities(uint64_t kept);
/* Whether libc may look users and groups up. It would wait for ever on a FIFO in the place of
 * /etc/passwd or /etc/group, and read a device without end. */
bool account_database_is_readable(void);
