/* Writing changes to the host, while the sandbox is stopped. */
#pragma once

#include "review/changes.h"

/* Refuses a change under a `.git`, whose hooks and config run on the host. */
int hutch__apply_check_git(const struct hutch__changes *changes, hutch_error **err);
/* Refuses a change that conflicts, unless the plan explains that. */
int hutch__apply_check_host(const struct hutch__changes *changes, const json_t *plan,
                            hutch_error **err);
/* Each file is replaced whole. */
int hutch__apply_write(struct hutch__changes *changes, hutch_error **err);
