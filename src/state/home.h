/* HUTCH_HOME: the private directory that holds all state. docs/state.md describes its format. */
#pragma once

#include "base/path.h"

enum { HUTCH_STATE_FORMAT = 1 };

/* Finds its location from the environment, without creating anything. */
int hutch__home_locate(struct hutch__path *out, hutch_error **err);
/* Creates the directory if it is missing, refuses a newer format, and gives its real path. */
int hutch__home_open(const char *location, struct hutch__path *out, hutch_error **err);
