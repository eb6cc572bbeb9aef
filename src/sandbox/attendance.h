/* What goes on in a sandbox with no client present: its idle timer, and its proxy. */
#pragma once

#include "sandbox/sandbox.h"

/* Refuses options that contradict `allowHosts` or `idleTimeout`. */
int hutch__attendance_check(const json_t *options, hutch_error **err);
/* The options that an engine gets: for `allowHosts`, no network and the proxy's variables. */
json_t *hutch__attendance_options(const json_t *options);
/* Tells the guest, and starts the proxy unless it runs. `booted` says that the container has just
 * started, and `changed` that it may have been told something else before. */
int hutch__attendance_arrange(const struct hutch__call *call,
                              const struct hutch__container *container,
                              const struct hutch__route *route, bool booted, bool changed,
                              hutch_error **err);
/* Where refusals are noted. */
struct hutch__path hutch__egress_log(const struct hutch__call *call, const char *container_name);
void hutch__attendance_forget(const struct hutch__call *call, const char *container_name);
