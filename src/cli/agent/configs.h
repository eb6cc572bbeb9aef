/* Reading and combining options, which the public API shows only as JSON. */
#pragma once

#include "cli/cli.h"

/* Gives the options as JSON, with their defaults and without the values of variables. The object
 * has `image` only if the config has chosen one. */
int config_read_given(const hutch_config *config, json_t **out, hutch_error **err);
/* Merges a JSON object into a config, and takes ownership of it. NULL is reported as out of memory.
 */
int config_add(hutch_config *config, json_t *options, hutch_error **err);
/* Makes a config with only some options of another. `keys` are separated by spaces. */
int config_copy_only(const hutch_config *config, const char *keys, hutch_config **out,
                     hutch_error **err);
/* Returns whether `volumes`, the value of that option or of `reviewVolumes`, mounts at `path`. */
bool has_mount_at(json_t *volumes, const char *path);
/* Gives hutch_sandbox_info() as JSON. Its member `config` has the sandbox's stored options. */
int read_info(hutch_sandbox *sandbox, hutch_cancel *cancel, json_t **out, hutch_error **err);

/* The options that say which engine to use, and how to reach it. */
#define ENGINE_KEYS "engine containerBinary runtime transport namespace context"
