/* What every command starts from. Set once, before the first keeper is forked. */
#pragma once

#include <sys/resource.h>

#include "programs/guest/process/account.h"
#include "wire/fields.h"

struct defaults {
    const char *cwd;
    struct hutch__strings env;
    struct account account;
    uint64_t capabilities;
    struct rlimit open_files; /* as it was before the guest raised its own */
    uid_t guest_uid;
    bool is_init; /* else it is a daemon beside the main process, with the container's own rights */
    uint64_t guest_id;
    uint64_t boot_id;
};

enum { OPEN_FILES_MAX = 65536 };

extern struct defaults defaults;

/* Reads a whole file into memory from malloc(), and points `in` at it. NULL sets errno. */
char *body_load(int fd, struct hutch__reader *in);
