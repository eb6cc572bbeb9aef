/* Checkpoints and resets on Apple's engine; see engine/program/checkpoints/. */
#pragma once

#include "engine/program/checkpoints/dialect.h"

extern const struct hutch__checkpoint_dialect hutch__apple_checkpoints;
