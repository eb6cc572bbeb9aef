/* Planning the mounts with which an engine's program hides hutch's state; see state/cover.h. */
#pragma once

#include "engine/engine.h"

/* Fails because `mount` holds the state. `format` says why that is not safe, and gives a remedy. */
int hutch__cover_refuse(const struct hutch__call *call, const struct hutch__mount *mount,
                        hutch_error **err, const char *format, ...) HUTCH_PRINTF(4, 5);
/* Makes the manifest's object for `holder`, the one bind mount that holds the state, or refuses it.
 */
int hutch__cover_plan(const struct hutch__call *call, const struct hutch__mount *holder,
                      json_t **out, hutch_error **err);
/* Checks that the host paths which that object names can be mounted again. */
int hutch__cover_prepare_restart(const struct hutch__call *call, const json_t *cover,
                                 hutch_error **err);
