/* The step HUTCH_SHIM_ENCLOSE_BUILDER, which wire/builder.h describes. */
#pragma once

#include "programs/shim/step.h"
#include "wire/builder.h"

void enclose_builder(const struct step *step);
