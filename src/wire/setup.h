/* What an engine hands to a guest that is the container's init. The library starts only the guest
 * that it carries, so unlike the link this may change between versions. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_INIT_FD_LISTENER = 3,
    /* This file holds, in order: the main process's exec body; u32 HUTCH_SETUP_ flags; the u64
     * capabilities of commands; three u64 limits (memory, millicores and pids), which the guest
     * checks against its cgroup; a list of the published sockets' paths; and a path and a u32 mode
     * for each tmpfs. */
    HUTCH_INIT_FD_SETUP,
    HUTCH_INIT_FD_LOG, /* The guest writes here why it is exiting. */
    /* Optional descriptors begin here. With HUTCH_SETUP_NETWORK, the first is the guest's end of
       the network's socket pair. A listener for each published socket follows. */
    HUTCH_INIT_FD_OPTIONAL,
};

/* The shim gives these descriptors to the network's process. */
enum {
    HUTCH_NETWORK_FD_READY = 3,
    HUTCH_NETWORK_FD_EXIT,
    HUTCH_NETWORK_FD_NAMESPACE,
};

/* Each tmpfs that the options ask for is mounted with this source. */
#define HUTCH_TMPFS_SOURCE "hutch-tmpfs"
#define HUTCH_KVM_DEVICE "/dev/kvm"
/* The first path is the SSH agent's own socket, which only its owner may use. The second is the
 * guest's relay to it. */
#define HUTCH_HOST_AGENT_SOCKET "/dev/.ssh-agent"
#define HUTCH_AGENT_SOCKET "/dev/ssh-agent"

enum {
    HUTCH_SETUP_OWNED = 1 << 0, /* The sandbox stops when the first link ends. */
    /* The sandbox has run before. The guest then starts even if it cannot make workingDir, so that
     * the user can still reach the sandbox's files. */
    HUTCH_SETUP_RESTART = 1 << 1,
    HUTCH_SETUP_NETWORK = 1 << 2,
    HUTCH_SETUP_SSH = 1 << 3,
    HUTCH_SETUP_KVM = 1 << 4,
};

/* These are Linux's numbers for the capabilities that hutch itself has to name. */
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

/* The guest always holds these, whatever commands may hold. It needs them to make workingDir, to
 * change user and to kill process trees. */
#define HUTCH_GUEST_CAPABILITIES                                                                   \
    (HUTCH_CAP(CHOWN) | HUTCH_CAP(DAC_OVERRIDE) | HUTCH_CAP(KILL) | HUTCH_CAP(SETGID) |            \
     HUTCH_CAP(SETUID) | HUTCH_CAP(SETPCAP))
