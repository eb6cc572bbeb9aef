/* The rules that keep volumes away from hutch itself, on every engine. */
#pragma once

#include "engine/engine.h"

/* Refuses places inside that are taken twice, or that the container needs. */
int hutch__volumes_check_targets(const struct hutch__engine *engine, const json_t *options,
                                 hutch_error **err);
/* For a new container: refuses too many mounts, and maps each volume's host path to its real path.
 */
int hutch__volumes_resolve(const struct hutch__call *call, json_t **out, hutch_error **err);
/* Before a restart: every host path must still lead where it did. */
int hutch__volumes_recheck(const json_t *manifest, const char *home, hutch_error **err);
/* Appends a warning for each of `files` that a command could rewrite. */
void hutch__volumes_warn(const json_t *options, const json_t *files, json_t *warnings);
