/* Carries a stream's input to a pipe. Credit returns as the pipe takes it, which bounds the
 * queue by the stream's window. */
#pragma once

#include "guest/loop.h"
#include "guest/stream.h"

struct input {
    struct watch watch;
    struct stream *stream;
    struct hutch__buf queue;
    bool ended;
};

/* Returns the end to read from, or -1. */
int input_open(struct input *input, struct stream *stream);
/* A length of zero is the end. False without memory. */
bool input_feed(struct input *input, const char *bytes, size_t length);
void input_close(struct input *input);
