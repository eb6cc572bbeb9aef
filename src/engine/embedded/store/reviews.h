/* The embedded engine's part in review volumes. */
#pragma once

#include "engine/review_ops.h"

extern const struct hutch__review_ops hutch__embedded_review;
