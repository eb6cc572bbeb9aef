/* People keep their keys in the project, in .env or .envrc, and a sandbox that can read such a file
 * has no use for a placeholder. Hiding the file unasked would not be safe, since git's history or a
 * later start could still show it. */
#pragma once

#include "base/json/json.h"
#include "config/spec.h"

/* Fails if a mounted file, or one of the usual files in a mounted directory, holds the value of a
 * secret. `values` has those values by the secrets' names, and may be NULL. */
int hutch__secret_files_check(const struct hutch__spec *spec, json_t *values, hutch_error **err);
