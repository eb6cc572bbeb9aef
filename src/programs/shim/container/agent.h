/* The step that lends the caller's SSH agent to a container. ssh-agent answers only its own user
 * and the host's root, and the guest may be neither. So a process of the caller's makes each
 * connection for the guest, as wire/setup.h describes. It exits when the guest does. */
#pragma once

#include "programs/shim/step.h"

void serve_agent(const struct step *step);
