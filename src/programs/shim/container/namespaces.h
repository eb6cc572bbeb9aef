/* A container's user and network namespaces. The shim makes them from outside, and keeps its own
 * privileges until it has prepared all that the container needs from the host. */
#pragma once

#include "programs/shim/step.h"

void make_namespaces(const struct step *step);

/* These two return descriptors that the caller must not close. The second waits until the network
 * namespace is ready. */
int container_user_namespace(void);
int container_network_namespace(void);

/* Returns a new user namespace with these maps, for an idmapped mount. */
int open_id_mapping(const char *uid_map, const char *gid_map);
