/* A transport is the byte stream that an engine opens to a guest. A link then takes it over. */
#pragma once

#include "base/process/child.h"

struct hutch__transport {
    /* The relay is the program that carries the bytes, such as `docker exec`. Without a relay, only
     * the descriptors are set. If `relay.in` is not open, `relay.out` is a socket for both
     * directions. */
    struct hutch__child relay;
    /* The relay can hold this many bytes without blocking, so this becomes the size of the link
     * window (see wire/frame.h). It is 0 without a relay. */
    uint32_t window;
};
