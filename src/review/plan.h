/* What unfinished applies had set out to do. It is kept in a file until one finishes or the sandbox
 * starts, so that the next can tell their traces from the host's own edits. */
#pragma once

#include "review/changes.h"

/* An empty object if there is no such file. */
int hutch__plan_load(const char *path, json_t **out, hutch_error **err);
/* Adds the changes and `digest`, which may be NULL. */
int hutch__plan_save(const char *path, json_t *plan, const struct hutch__changes *changes,
                     const char *digest, hutch_error **err);
/* Whether `digest` was accepted, and these changes are what is left. */
bool hutch__plan_covers(const json_t *plan, const struct hutch__changes *changes,
                        const char *digest);
/* Whether an apply can have left the host's side as it is: removed, or a directory without its
 * mode. */
bool hutch__plan_explains(const json_t *plan, const struct hutch__change *change);
