/* The checks on the host paths that a sandbox mounts, which are the same on every engine. */
#pragma once

#include "engine/engine.h"

/* For a new container, maps each mounted host path to its real path. It refuses a path that is
 * missing or that lies in hutch's own state. */
int hutch__volumes_resolve(const struct hutch__call *call, json_t **out, hutch_error **err);
/* Before a restart, checks that every host path still has the real path that `manifest` gives. */
int hutch__volumes_recheck(const json_t *manifest, const char *home, hutch_error **err);
/* Appends a warning for each named volume whose name is also a path in the current directory. If
 * memory runs out, *warnings becomes NULL. */
void hutch__volumes_warn_of_names(const struct hutch__spec *spec, json_t **warnings);
/* `files` lists the paths of the files that a config was read from. This appends a warning for each
 * one that lies in a writable volume, where a command could rewrite it. If memory runs out,
 * *warnings becomes NULL. */
void hutch__volumes_warn_of_writable_config(const struct hutch__spec *spec, const json_t *files,
                                            json_t **warnings);
