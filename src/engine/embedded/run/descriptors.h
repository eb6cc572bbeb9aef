/* The descriptors that the guest and slirp4netns inherit. One of them is the guest's setup, a file
 * in memory. It carries the environment past the runner, whose files hold no variable's value. */
#pragma once

#include "engine/embedded/run/plan.h"

/* The listener, the setup, the log, the network, and the published sockets. */
enum { HUTCH_GUEST_FDS_MAX = 4 + HUTCH_SOCKETS_MAX };

/* Opens `plan->descriptors`. They must be closed after a failure too. */
int hutch__descriptors_open(struct hutch__launch_plan *plan, hutch_error **err);
/* Gives the guest's descriptors in the order of wire/setup.h, and returns their count. */
size_t hutch__descriptors_for_guest(const struct hutch__launch_descriptors *descriptors,
                                    int out[HUTCH_GUEST_FDS_MAX]);
/* Closes all but `link` and `guest_network_end`, so that the guest and slirp4netns are their only
 * holders. */
void hutch__descriptors_close_inherited(struct hutch__launch_descriptors *descriptors);
void hutch__descriptors_close(struct hutch__launch_descriptors *descriptors);
