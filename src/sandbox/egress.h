/* `allowHosts`: a container with no network, and a proxy for it on the host. */
#pragma once

#include "engine/engine.h"

enum { HUTCH_PROXY_PORT = 33128 };

/* NULL if there are none. */
const json_t *hutch__egress_rules(const json_t *options);
/* Refuses options that contradict it. */
int hutch__egress_check(const json_t *options, hutch_error **err);
/* The options that an engine gets: with rules, no network and the proxy's variables. */
json_t *hutch__egress_options(const json_t *options);
/* `booted` says that the container has just started. */
int hutch__egress_ensure_proxy(const struct hutch__call *call,
                               const struct hutch__container *container, bool booted,
                               hutch_error **err);
/* Where refusals are noted. */
struct hutch__path hutch__egress_log(const struct hutch__call *call, const char *container_name);
void hutch__egress_forget(const struct hutch__call *call, const char *container_name);
