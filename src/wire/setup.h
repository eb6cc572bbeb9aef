/* What an engine hands to a guest that is the container's init. The library starts only the guest
 * that it carries, so unlike the link this may change between versions. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_INIT_FD_LISTENER = 3,
    HUTCH_INIT_FD_SETUP, /* an exec body, u32 flags, u64 capabilities of commands */
    HUTCH_INIT_FD_LOG,   /* receives the guest's last words */
    HUTCH_INIT_FD_COUNT = 3,
};

enum {
    HUTCH_SETUP_OWNED = 1 << 0,   /* stop when the first link ends */
    HUTCH_SETUP_RESTART = 1 << 1, /* it has files, which a spoiled workingDir must not lock away */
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
