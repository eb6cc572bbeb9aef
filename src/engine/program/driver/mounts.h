/* The flags of `run` for a container's bind mounts. */
#pragma once

#include "engine/program/driver/dialect.h"

/* Adds the flags for `volumes`, for `mounts`, and for the certificates that `secrets` needs. */
int hutch__driver_add_mounts(struct hutch__run_command *command, hutch_error **err);
