/* A command's output as a model should read it: what a terminal would have left standing, without
 * its escapes, and cut to a head and a tail. */
#pragma once

#include <stdint.h>

#include "workspace/tool.h"

struct hutch__transcript {
    const hutch_tool_options *options;
    struct hutch__buf head;
    struct hutch__buf tail;
    struct hutch__buf line; /* which a carriage return can still replace */
    uint64_t total_bytes;   /* of head and tail, and what came between */
    uint64_t reported_at_ms;
    int escape; /* where in an escape sequence the last chunk ended */
    bool returned;
};

void hutch__transcript_clear(struct hutch__transcript *transcript);
#define HUTCH_AUTO_TRANSCRIPT HUTCH_CLEANUP(hutch__transcript_clear) struct hutch__transcript

/* A hutch_output_fn. */
void hutch__transcript_add(void *user_data, hutch_stream stream, const void *bytes, size_t length);
/* For output that was lost before it got here. */
void hutch__transcript_skip(struct hutch__transcript *transcript, uint64_t length);
/* Appends it, or with `last_lines` only those. Returns how many bytes were left out. */
uint64_t hutch__transcript_write(struct hutch__transcript *transcript, uint64_t last_lines,
                                 struct hutch__buf *out);
