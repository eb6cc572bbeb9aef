/* The steps that put the shim in a container's cgroup, where the container then starts. */
#pragma once

#include "programs/shim/step.h"

void join_cgroup(const struct step *step);
void join_scope(const struct step *step);
