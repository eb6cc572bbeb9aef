#pragma once

#include "sandbox/sandbox.h"

/* Kills the container at once and calls no hook: for when its guest cannot be relied on. It does
 * nothing if `boot` has ended and the container has been started again. */
int hutch__sandbox_kill(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err);
/* After a link was lost during a command. If the guest died, nothing watches that command any more,
 * so this kills the container. */
void hutch__sandbox_mourn(hutch_sandbox *sandbox, struct hutch__link *lost);
