#pragma once

#include "sandbox/sandbox.h"

/* Kills the container at once and calls no hook: for when its guest cannot be relied on. */
int hutch__sandbox_kill(hutch_sandbox *sandbox, hutch_error **err);
