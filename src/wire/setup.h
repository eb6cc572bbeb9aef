/* What an engine hands to a guest that is the container's init. The library starts only its own
 * copy of the guest in this way, so unlike the link protocol, this may change between versions. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_INIT_FD_LISTENER = 3,
    /* This file holds, in order: the main process's struct hutch__exec_body; u32 HUTCH_SETUP_
     * flags; the working directory of commands; the u64 capabilities of commands; three u64 limits
     * (memory, millicores and pids), which the guest checks against its cgroup; a list of the
     * published sockets' paths; and a path and a u32 mode for each tmpfs. */
    HUTCH_INIT_FD_SETUP,
    HUTCH_INIT_FD_LOG, /* The guest writes here why it is exiting. */
    /* Optional descriptors begin here. With HUTCH_SETUP_NETWORK, the first is the guest's end of a
     * socket pair that it shares with slirp4netns. Then comes a listener for each published
     * socket. With HUTCH_SETUP_SSH, the last is a socket to a process on the host. For each byte
     * that it gets, that process connects to the SSH agent. It answers with an int, which is an
     * errno value, or 0 together with the connection's descriptor. */
    HUTCH_INIT_FD_OPTIONAL,
};

/* The shim gives these descriptors to slirp4netns. The first two are both its end of the socket
 * pair above: it writes there when the network is ready, and exits when the guest's end closes. The
 * third is the network namespace that it serves. */
enum {
    HUTCH_NETWORK_FD_READY = 3,
    HUTCH_NETWORK_FD_EXIT,
    HUTCH_NETWORK_FD_NAMESPACE,
};

/* Each tmpfs that the options ask for is mounted with this name as its source (the first argument
 * of mount(2)). */
#define HUTCH_TMPFS_SOURCE "hutch-tmpfs"
#define HUTCH_KVM_DEVICE "/dev/kvm"
/* Commands connect to this path, and the guest relays that to the host's SSH agent. */
#define HUTCH_AGENT_SOCKET "/dev/ssh-agent"

enum {
    HUTCH_SETUP_OWNED = 1 << 0, /* The sandbox stops when the first link ends. */
    /* The sandbox has run before. The guest then starts even if it cannot make workingDir, so that
     * the user can still reach the sandbox's files. */
    HUTCH_SETUP_RESTART = 1 << 1,
    HUTCH_SETUP_NETWORK = 1 << 2,
    HUTCH_SETUP_SSH = 1 << 3,
    HUTCH_SETUP_KVM = 1 << 4,
    HUTCH_SETUP_GATEWAY = 1 << 5,         /* The guest listens for the gateway from the start. */
    HUTCH_SETUP_DEFAULT_COMMAND = 1 << 6, /* The sandbox goes on if the main process exits. */
    /* Setuid programs work. The guest then starts with SYS_ADMIN, which it needs to install its
     * filter without "no new privileges", and drops that unless commands are to have it. */
    HUTCH_SETUP_SUDO = 1 << 7,
    HUTCH_SETUP_NESTED = 1 << 8, /* Commands may make namespaces, and mount in them. */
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
    HUTCH_CAP_NET_RAW = 13,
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
