/* Checkpoints and resets on Apple's engine; see engine/program/commit/. */
#pragma once

#include "engine/program/commit/dialect.h"

extern const struct hutch__commit_dialect hutch__apple_commit;
