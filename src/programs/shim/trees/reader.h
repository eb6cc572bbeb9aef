/* Reading a container's layers for the library; see wire/layer_reader.h. */
#pragma once

#include "programs/shim/step.h"

void read_layers(const struct step *step);
