/* The descriptors that the guest and slirp4netns inherit. One of them is the guest's setup, a file
 * in memory. The environment reaches the guest in that file, so that the values of variables, which
 * may be secrets, never appear in the shim's arguments or a runtime's config.json. */
#pragma once

#include "engine/embedded/run/plan.h"

/* The guest inherits `listener`, `setup`, `log`, its two ends of socket pairs, and the published
 * sockets. */
enum { HUTCH_GUEST_FDS_MAX = 5 + HUTCH_SOCKETS_MAX };

/* Opens `plan->descriptors`. The caller must close them, even after a failure. */
int hutch__descriptors_open(struct hutch__launch_plan *plan, hutch_error **err);
/* Gives the guest's descriptors in the order of wire/setup.h, and returns their count. */
size_t hutch__descriptors_for_guest(const struct hutch__launch_descriptors *descriptors,
                                    int out[HUTCH_GUEST_FDS_MAX]);
/* Closes all but `link` and `guest_network_end`, so that the guest and slirp4netns are their only
 * holders. */
void hutch__descriptors_close_inherited(struct hutch__launch_descriptors *descriptors);
void hutch__descriptors_close(struct hutch__launch_descriptors *descriptors);
