#include "config/capabilities.h"

#include <strings.h>

#include "base/cleanup.h"

/* In the kernel's order. */
/* clang-format off */
static const char *const names[] = {
    "CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID",
    "SETPCAP", "LINUX_IMMUTABLE", "NET_BIND_SERVICE", "NET_BROADCAST", "NET_ADMIN", "NET_RAW",
    "IPC_LOCK", "IPC_OWNER", "SYS_MODULE", "SYS_RAWIO", "SYS_CHROOT", "SYS_PTRACE", "SYS_PACCT",
    "SYS_ADMIN", "SYS_BOOT", "SYS_NICE", "SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "MKNOD",
    "LEASE", "AUDIT_WRITE", "AUDIT_CONTROL", "SETFCAP", "MAC_OVERRIDE", "MAC_ADMIN", "SYSLOG",
    "WAKE_ALARM", "BLOCK_SUSPEND", "AUDIT_READ", "PERFMON", "BPF", "CHECKPOINT_RESTORE",
};
/* clang-format on */

uint64_t hutch__capability_bits(const char *name)
{
    if (strcasecmp(name, "ALL") == 0)
        return UINT64_MAX;
    if (strncasecmp(name, "CAP_", 4) == 0)
        name += 4;
    for (unsigned number = 0; number < HUTCH_COUNT(names); number++)
        if (strcasecmp(name, names[number]) == 0)
            return 1ULL << number;
    return 0;
}

bool hutch__capability_is_known(const char *name)
{
    return hutch__capability_bits(name) != 0;
}

const char *hutch__capability_name(unsigned number)
{
    return number < HUTCH_COUNT(names) ? names[number] : NULL;
}
