/* The first and the last step inside a container: forking into its namespaces, and becoming its
 * guest. No untrusted program runs before the last step, so none can ever reach the shim. */
#pragma once

#include "programs/shim/step.h"

/* This returns only in the child, which is the container's first process. */
void enter_container(const struct step *step);
_Noreturn void start_guest(const struct step *step);
