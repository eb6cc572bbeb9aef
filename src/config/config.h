/* A config holds the options that a caller has set, checked and in normal form. The rest of the
 * library reads them through a spec; see config/spec.h. */
#pragma once

#include "config/options.h"

struct hutch_config {
    json_t *values;
    json_t *files;    /* real paths of the files that it was read from */
    json_t *warnings; /* about those files; reported when a sandbox is made from it */
};

HUTCH_DEFINE_AUTO(hutch_config)

/* Merges a parsed JSON object into the config. After a failure the config is unchanged. */
int hutch__config_load(hutch_config *config, const json_t *object, unsigned flags,
                       hutch_error **err);
/* Removes the options that would make a throwaway sandbox collide with one of the user's. */
void hutch__config_make_disposable(hutch_config *config);
/* Gives a deep copy of the config's values with the defaults filled in, in the order of the option
 * table. `config` may be NULL. */
int hutch__config_options(const hutch_config *config, json_t **out, hutch_error **err);
/* Puts the `workingDir` of `options` in the place of each HUTCH_WORKING_DIR_TARGET that the caller
 * has `given`. Both ways to give that path thus have the same config hash. */
int hutch__options_spell_out_working_dir(json_t *options, const json_t *given, hutch_error **err);
/* A copy in which each environment value is null. */
json_t *hutch__options_redact(const json_t *options);
/* The options that have `trait` and a value, which may be the default. Empty lists and maps are
 * left out. */
json_t *hutch__options_having_trait(const json_t *options, unsigned trait);

int hutch__options_hash(const json_t *options, char out[HUTCH_CONFIG_HASH_SIZE], hutch_error **err);
