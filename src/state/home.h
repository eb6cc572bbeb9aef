/* HUTCH_HOME: the private directory that holds all state. docs/state.md describes its format. */
#pragma once

#include "base/path.h"

/* The newest version of the directory's layout. The file HUTCH_HOME/format has the version that a
 * reader must know. That stays 1 for as long as it can, since several releases may share the
 * directory. */
enum { HUTCH_STATE_FORMAT = 2 };

/* What lies below this subdirectory belongs to callers; see hutch_volumes_directory(). */
#define HUTCH_VOLUMES_NAME "volumes"

/* Works out the directory's path from the environment, without creating anything. */
int hutch__home_locate(struct hutch__path *out, hutch_error **err);
/* Creates the directory if it is missing, and sets *out to its real path. It fails if the directory
 * belongs to another user, or if its format is newer than HUTCH_STATE_FORMAT. */
int hutch__home_open(const char *location, struct hutch__path *out, hutch_error **err);
/* Sets the directory's format to HUTCH_STATE_FORMAT, so that older releases refuse it. Call this
 * before storing something that they would damage. */
int hutch__home_raise_format(const char *home, hutch_error **err);
