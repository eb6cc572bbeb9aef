/* A sandbox's network. Outbound traffic goes through slirp4netns, which the shim starts beside the
 * runtime. It shares a socket pair with the guest: it writes a byte there when it is ready, and
 * each of the two ends when the other has gone. */
#pragma once

#include "engine/engine.h"

#define HUTCH_NETWORK_PREFIX "10.213.54."
/* Locked while slirp4netns lives. */
#define HUTCH_NETWORK_LOG "network.log"
#define HUTCH_NETWORK_API "network.sock"

enum hutch__network_mode {
    HUTCH_NETWORK_OUTBOUND,
    HUTCH_NETWORK_NONE,
    HUTCH_NETWORK_HOST,
};

enum hutch__network_mode hutch__network_mode(const json_t *config);
/* Fails, before anything is created or started, if the network could not be set up. */
int hutch__network_check(const struct hutch__call *call, const json_t *config, hutch_error **err);
/* The command line of slirp4netns, whose descriptors are those of wire/setup.h. NULL without
 * memory. */
json_t *hutch__network_command(const json_t *config);
/* Waits for the byte on the guest's end, which stays there for the guest. */
int hutch__network_await(const struct hutch__call *call, const char *directory, int guest_end,
                         hutch_error **err);
