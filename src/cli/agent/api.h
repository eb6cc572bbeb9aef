/* Where an agent's model is, and which of the user's variables holds the key to it. */
#pragma once

#include "base/net/host.h"
#include "cli/agent/definition.h"

struct api {
    const char *url;
    bool url_is_from_variable; /* the URL is from the agent's `urlVariable` */
    /* "NAME:PORT", as the options `allowHosts` and `secrets` take it. */
    char host[HUTCH_HOST_NAME_SIZE + sizeof(":65535")];
    const char *key_name; /* NULL if the agent needs no key */
};

/* Reads the user's variables. It fails if the agent needs a key and none is set, or if the key
 * could not be sent to the URL in safety. */
int api_find(const struct agent *agent, struct api *out, hutch_error **err);
