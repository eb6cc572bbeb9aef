/* The steps that enter a container's network namespace, and serve and fence it. */
#pragma once

#include "programs/shim/step.h"

void enter_network(const struct step *step);
void start_network(const struct step *step);
void fence_network(const struct step *step);
