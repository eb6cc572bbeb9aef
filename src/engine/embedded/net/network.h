/* A sandbox's default network. Its outbound traffic goes through slirp4netns, which the shim starts
 * beside the runtime. slirp4netns shares a socket pair with the guest. It writes a byte there when
 * it is ready, and each of the two exits when the other has gone. */
#pragma once

#include "base/process/words.h"
#include "engine/engine.h"

/* The first three parts of each IPv4 address in that network. */
#define HUTCH_NETWORK_PREFIX "10.213.54."
/* slirp4netns relays this address to the host's first name server, even on the host's loopback. */
#define HUTCH_NETWORK_NAME_SERVER HUTCH_NETWORK_PREFIX "3"
/* These files are in the container's directory. The log is locked while slirp4netns runs. */
#define HUTCH_NETWORK_LOG "network.log"
#define HUTCH_NETWORK_API_SOCKET "network.sock"
/* This ends the message of each failure to set the network up. */
#define HUTCH_NETWORK_REMEDY "`--network none` works without it"

/* Fails, before anything is created or started, if the network is of a kind that this engine lacks,
 * or needs something that this machine lacks. */
int hutch__network_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                         hutch_error **err);
/* Appends slirp4netns's command line, which uses HUTCH_NETWORK_FD_* of wire/setup.h. */
void hutch__network_write_command(const struct hutch__spec *spec, struct hutch__words *out);
/* These checks apply only to a new container. One that exists must still start. */
int hutch__network_check_creation(const struct hutch__call *call, hutch_error **err);
/* Appends the words of the fence for one boot, or none if the container has no fence. */
int hutch__network_write_fence(const struct hutch__container *container,
                               const struct hutch__spec *spec, struct hutch__words *out,
                               hutch_error **err);
/* Waits until slirp4netns is ready. This only peeks at the byte that says so, which stays in the
 * socket `guest_end` for the guest to read. `directory` is the container's directory. */
int hutch__network_await(const struct hutch__call *call, const char *directory, int guest_end,
                         hutch_error **err);
