/* Finding a user's ids in the layers of a root that is not mounted yet. The rules are those of the
 * guest (machine/account.c), which looks the user up again when it starts. */
#pragma once

#include "engine/embedded/identity.h"

/* `user` is "USER" or "USER:GROUP". `layers` go from the top down, and end with NULL. *out is left
 * unchanged if a name is not found, which the guest then reports. */
int hutch__accounts_find(const char *const *layers, const char *user, struct hutch__ids *out,
                         hutch_error **err);
