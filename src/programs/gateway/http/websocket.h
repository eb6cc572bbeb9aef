/* Scrubbing the frames that a WebSocket server sends (RFC 6455). */
#pragma once

#include <stdint.h>

#include "programs/gateway/secrets/scrubber.h"

struct websocket {
    struct scrubber *scrubber;
    /* These describe the frame whose payload is arriving. */
    bool is_in_frame;
    uint8_t first_byte;
    uint64_t remaining;
};

/* This is a relay_filter, whose context is a struct websocket. */
bool websocket_scrub(void *context, struct hutch__buf *in, struct hutch__buf *out);
