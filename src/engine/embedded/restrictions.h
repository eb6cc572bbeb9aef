/* Finding out why this system does not let hutch use a user namespace, and what would allow it. */
#pragma once

#include "engine/engine.h"

/* Whether Ubuntu's rule is on, under which a user namespace is of use only to a program that has an
 * AppArmor profile that allows it. hutch's shim may have such a profile. */
bool hutch__apparmor_restricts_user_namespaces(void);

/* `failure` is the error of a job of the shim at `shim_path`. If the shim could not use a user
 * namespace, this fails with HUTCH_EENGINE_UNAVAILABLE, and with the cause and the remedy as far as
 * they can be found. It returns 0 for any other failure. */
int hutch__restrictions_explain(const struct hutch__call *call, const char *shim_path,
                                const hutch_error *failure, hutch_error **err);
