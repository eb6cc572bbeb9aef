/* The internal functions that resolve options into a spec. Only config/ uses them. */
#pragma once

#include "config/options.h"

/* Makes a spec from `options`, which has every value, and `given`, which has only those that the
 * caller set. The spec shares both, so neither may change afterwards. If either is NULL, this
 * reports that memory ran out. A value of the wrong type is HUTCH_ESTATE, because a caller's values
 * have been checked, and so it can only have come from a damaged file. */
int hutch__spec_resolve(json_t *options, json_t *given, struct hutch__spec **out,
                        hutch_error **err);

/* These allocate zeroed memory and copy a string. The result is freed with the spec, and is NULL if
 * memory runs out. */
void *hutch__spec_allocate(struct hutch__spec *spec, size_t count, size_t size);
char *hutch__spec_copy_text(struct hutch__spec *spec, const char *text, size_t length);

/* These derive the mounts, the network and the secrets from `spec->written`. */
int hutch__mounts_resolve(struct hutch__spec *spec, hutch_error **err);
int hutch__network_resolve(struct hutch__spec *spec, hutch_error **err);
int hutch__secrets_resolve(struct hutch__spec *spec, hutch_error **err);
/* Adds variables to the spec's `env`. One that it has already keeps its value. */
int hutch__spec_add_variables(struct hutch__spec *spec, const struct hutch__pair *variables,
                              size_t count, hutch_error **err);

/* The error for a stored value that is invalid, which means that its file is damaged. */
int hutch__fail_stored_option(const char *key, hutch_error **err);
