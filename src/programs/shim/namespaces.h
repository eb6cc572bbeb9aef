/* The steps that enter a user namespace and a network namespace. */
#pragma once

#include "programs/shim/step.h"

void map_own_id(const struct step *step);
void map_subordinate_ids(const struct step *step);
void start_network(const struct step *step);
void enter_new_network(const struct step *step);
void fence_network(const struct step *step);
