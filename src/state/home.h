/* HUTCH_HOME: the private directory that holds all state. docs/state.md describes its format. */
#pragma once

#include "base/path.h"

/* The version of the directory's layout. It is stored in the file HUTCH_HOME/format. */
enum { HUTCH_STATE_FORMAT = 1 };

/* Works out the directory's path from the environment, without creating anything. */
int hutch__home_locate(struct hutch__path *out, hutch_error **err);
/* Creates the directory if it is missing, and sets *out to its real path. It fails if the directory
 * belongs to another user, or if its format is newer than HUTCH_STATE_FORMAT. */
int hutch__home_open(const char *location, struct hutch__path *out, hutch_error **err);
