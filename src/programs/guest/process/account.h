/* The user that a command runs as, by the container's own /etc/passwd and /etc/group. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { ACCOUNT_GROUPS_MAX = 256 };

struct account {
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[ACCOUNT_GROUPS_MAX];
    char home_entry[512]; /* "HOME=..." */
};

/* `spec` is NAME or UID with an optional :GROUP. Both functions explain a failure in `message`. */
bool account_resolve(struct account *account, const char *spec, char *message, size_t size);
/* Also gives up the capabilities that only the guest may hold. Safe after vfork. */
bool account_assume(const struct account *account, char *message, size_t size);
uint64_t account_own_capabilities(void);
