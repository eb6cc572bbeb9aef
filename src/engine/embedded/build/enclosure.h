/* The shim's steps for one run of buildah: its namespaces, and a network like a sandbox's.
 *
 * All of buildah is in that network, and not only the Dockerfile's commands. So the fence also
 * holds for `ADD URL` and `RUN --network=host`. */
#pragma once

#include "base/process/words.h"
#include "engine/engine.h"

enum { HUTCH_ENCLOSURE_FDS_MAX = 5 };

struct hutch__enclosure {
    /* The last step is HUTCH_SHIM_ENCLOSE_BUILDER, to which the caller adds the directories. */
    struct hutch__words steps;
    int fds[HUTCH_ENCLOSURE_FDS_MAX]; /* for the shim, borrowed from the three below */
    size_t fd_count;
    int builder_end; /* of the socket pair of the network helper */
    int helper_end;
    int helper_log;
};

/* `work` is a directory for the network's files. Without `has_network` the spec is not used. */
int hutch__enclosure_plan(struct hutch__enclosure *enclosure, const struct hutch__call *call,
                          const char *work, bool has_network, hutch_error **err);
/* Copies the shim's `failure` to *err, or replaces it if the network is its cause. */
int hutch__enclosure_explain(struct hutch__enclosure *enclosure, const struct hutch__call *call,
                             const char *work, const hutch_error *failure, hutch_error **err);
void hutch__enclosure_clear(struct hutch__enclosure *enclosure);
#define HUTCH_AUTO_ENCLOSURE(name)                                                                 \
    HUTCH_CLEANUP(hutch__enclosure_clear)                                                          \
    struct hutch__enclosure name = { .builder_end = -1, .helper_end = -1, .helper_log = -1 }
