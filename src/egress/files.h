/* The files in HUTCH_HOME that belong to a container's fence and gateway. */
#pragma once

#include "engine/engine.h"

/* Each file has the container's name and one of these endings. */
#define HUTCH_EGRESS_LOG ".log" /* what the gateway allowed and refused */
#define HUTCH_EGRESS_OLD_LOG ".log.old"
#define HUTCH_EGRESS_KEY ".key"     /* the sandbox's certificate authority, with its private key */
#define HUTCH_EGRESS_TRUST ".trust" /* the directory that is mounted at HUTCH_TRUST_MOUNT */
#define HUTCH_EGRESS_DNS ".dns"     /* the name servers that the engine gave it at its first boot */

struct hutch__path hutch__egress_path(const struct hutch__call *call, const char *container_name,
                                      const char *ending);
/* Returns the directory of those files. */
struct hutch__path hutch__egress_directory(const struct hutch__call *call);
int hutch__egress_make_directory(const struct hutch__call *call, hutch_error **err);

/* The name of the gateway's control socket in that directory. It is short, whatever the container's
 * name is, so that its path fits in a socket address. */
struct hutch__egress_socket_name {
    char text[sizeof(".sock") + 16];
};

struct hutch__egress_socket_name hutch__egress_socket_name(const char *container_name);
void hutch__egress_remove_socket(const struct hutch__call *call, const char *container_name);

void hutch__egress_remove_files(const struct hutch__call *call, const char *container_name);
