/* What one sandbox object has to do with the gateway: it holds the values of the secrets that its
 * caller gave, hands them over, and keeps the gateway alive. One thread at a time may use it. */
#pragma once

#include "egress/watchdog.h"

/* A zeroed one is ready for use. */
struct hutch__gateway_client {
    json_t *values; /* by the secrets' names; it is replaced and never changed, as a watchdog shares
                       it */
    /* Those that no gateway has had yet. The others must not undo another client's later rotation.
     */
    json_t *unsent;
    struct hutch__watchdog *watchdog;
};

void hutch__gateway_client_clear(struct hutch__gateway_client *client);
int hutch__gateway_client_set_value(struct hutch__gateway_client *client, const char *name,
                                    const char *value, hutch_error **err);
/* Fails if a secret of the spec has no value here. */
int hutch__gateway_client_check_values(const struct hutch__gateway_client *client,
                                       const struct hutch__spec *spec, hutch_error **err);
/* Returns a new object with the values that this client can supply for the container: its own, and
 * those that the manifest lets it take from its variables. It returns NULL if memory runs out. */
json_t *hutch__gateway_client_find_values(const struct hutch__gateway_client *client,
                                          const struct hutch__spec *spec,
                                          const struct hutch__container *container);
/* Adds what a new container's secrets need to its manifest, which is never a value. */
int hutch__gateway_client_extend_manifest(const struct hutch__gateway_client *client,
                                          const struct hutch__call *call, json_t **manifest,
                                          hutch_error **err);

/* Makes sure that the running container has a gateway with these values, and keeps it so. If the
 * gateway is new and a value is missing, this succeeds and sets *warning. */
int hutch__gateway_client_attach(struct hutch__gateway_client *client,
                                 const struct hutch__call *call,
                                 const struct hutch__container *container, struct hutch__link *link,
                                 hutch_error **warning, hutch_error **err);
void hutch__gateway_client_detach(struct hutch__gateway_client *client);
