/* Stopping a sandbox. destroy.c builds on these steps. */
#pragma once

#include "sandbox/sandbox.h"

/* Stops the container. A graceful stop first sends SIGTERM to its commands, and gives them time to
 * exit. The caller holds the container's lock. */
int hutch__sandbox_stop_container(hutch_sandbox *sandbox, const struct hutch__call *call,
                                  const struct hutch__container *container, bool is_graceful,
                                  hutch_error **err);
/* Drops the object's route and its keepalive process, once the container has stopped. */
void hutch__sandbox_disconnect(hutch_sandbox *sandbox);
/* "Running" if the object has a route to its container, and otherwise "stopped". */
hutch_status hutch__sandbox_status_by_route(hutch_sandbox *sandbox);

/* When several stops or destroys overlap, only the first calls the user's on_stop or on_destroy
 * hook. `in_hook` is the object's flag for that hook. A caller that gets true runs the hook, and
 * must then call hutch__hook_release(). */
bool hutch__hook_claim(hutch_sandbox *sandbox, bool *in_hook);
void hutch__hook_release(hutch_sandbox *sandbox, bool *in_hook);

/* Kills the container at once and calls no hook. It is for a guest that has failed to end a command
 * on time. `boot` is the boot in which that command ran, and this does nothing if the container has
 * been started again since. */
int hutch__sandbox_kill(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err);
/* Call this when a link was lost during a command. If the guest died, nothing enforces that
 * command's deadline any more, so this kills the container. */
void hutch__sandbox_recover_from_lost_link(hutch_sandbox *sandbox, struct hutch__link *lost);
