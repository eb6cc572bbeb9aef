#pragma once

#include "base/child.h"

/* A byte stream to a guest. */
struct hutch__transport {
    struct hutch__child relay; /* with no `in`, `out` is a socket for both ways */
    uint32_t window; /* how much a relay on the way can hold without blocking; 0 if there is none */
};
