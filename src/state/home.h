/* HUTCH_HOME: the private directory that holds all state. docs/state.md describes its format. */
#pragma once

#include "base/path.h"

enum { HUTCH_STATE_FORMAT = 1 };

/* Where the environment says that it is. Touches nothing. */
int hutch__home_locate(struct hutch__path *out, hutch_error **err);
/* Makes it if need be, refuses a newer format, and gives its real path. */
int hutch__home_open(const char *location, struct hutch__path *out, hutch_error **err);
