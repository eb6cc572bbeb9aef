/* What an engine hands to a guest that is the container's init. The library starts only the guest
 * that it carries, so unlike the link this may change between versions. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_INIT_FD_LISTENER = 3,
    /* An exec body; u32 flags; u64 capabilities of commands; the u64 limits of memory, millicores
     * and pids that must hold; a list of published sockets; and a string and u32 mode per tmpfs. */
    HUTCH_INIT_FD_SETUP,
    HUTCH_INIT_FD_LOG, /* receives the guest's last words */
    /* With HUTCH_SETUP_NETWORK the guest's end of the network's socket pair, and then a listener
       for each published socket. */
    HUTCH_INIT_FD_OPTIONAL,
};

/* What the shim gives to the network's process. */
enum {
    HUTCH_NETWORK_FD_READY = 3,
    HUTCH_NETWORK_FD_EXIT,
    HUTCH_NETWORK_FD_NAMESPACE,
};

/* The source of each tmpfs that the options ask for. */
#define HUTCH_TMPFS_SOURCE "hutch-tmpfs"
#define HUTCH_KVM_DEVICE "/dev/kvm"
/* The first is the agent's own socket, which only its owner may use, and the second the guest's
 * relay. */
#define HUTCH_HOST_AGENT_SOCKET "/dev/.ssh-agent"
#define HUTCH_AGENT_SOCKET "/dev/ssh-agent"

enum {
    HUTCH_SETUP_OWNED = 1 << 0,   /* stop when the first link ends */
    HUTCH_SETUP_RESTART = 1 << 1, /* it has files, which a spoiled workingDir must not lock away */
    HUTCH_SETUP_NETWORK = 1 << 2,
    HUTCH_SETUP_SSH = 1 << 3,
    HUTCH_SETUP_KVM = 1 << 4,
};

/* Linux's numbers for the capabilities that hutch itself has to name. */
enum {
    HUTCH_CAP_CHOWN = 0,
    HUTCH_CAP_DAC_OVERRIDE = 1,
    HUTCH_CAP_DAC_READ_SEARCH = 2,
    HUTCH_CAP_KILL = 5,
    HUTCH_CAP_SETGID = 6,
    HUTCH_CAP_SETUID = 7,
    HUTCH_CAP_SETPCAP = 8,
    HUTCH_CAP_SYS_MODULE = 16,
    HUTCH_CAP_SYS_RAWIO = 17,
    HUTCH_CAP_SYS_PTRACE = 19,
    HUTCH_CAP_SYS_PACCT = 20,
    HUTCH_CAP_SYS_ADMIN = 21,
    HUTCH_CAP_SYS_BOOT = 22,
    HUTCH_CAP_SYS_NICE = 23,
    HUTCH_CAP_SYS_TIME = 25,
    HUTCH_CAP_SYS_TTY_CONFIG = 26,
    HUTCH_CAP_SYSLOG = 34,
    HUTCH_CAP_PERFMON = 38,
    HUTCH_CAP_BPF = 39,
};

#define HUTCH_CAP(name) (1ULL << HUTCH_CAP_##name)

/* The guest holds these whatever commands may: to make workingDir, change user and end trees. */
#define HUTCH_GUEST_CAPABILITIES                                                                   \
    (HUTCH_CAP(CHOWN) | HUTCH_CAP(DAC_OVERRIDE) | HUTCH_CAP(KILL) | HUTCH_CAP(SETGID) |            \
     HUTCH_CAP(SETUID) | HUTCH_CAP(SETPCAP))
