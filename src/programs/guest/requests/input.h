/* Carries a stream's input to a descriptor. Credit returns as the descriptor takes it, which bounds
 * the queue by the stream's window. */
#pragma once

#include "programs/guest/core/loop.h"
#include "programs/guest/core/stream.h"

struct input {
    struct watch watch;
    struct stream *stream;
    struct hutch__buf queue;
    bool ended;
    /* A terminal cannot be closed, so its end of file is typed: twice in the middle of a line. */
    bool types_end;
    bool mid_line;
    /* That serves one read, and is lost if the terminal's mode changes first. */
    bool repeats_end;
    bool typed_raw;
    struct watch timer;
    long repeat_ms;
    /* Optional, and may end the stream. Not `whole` if the reader went away. */
    void (*closed)(struct stream *stream, bool whole);
};

/* Takes over a non-blocking descriptor. With -1, input is dropped. */
void input_open(struct input *input, struct stream *stream, int fd);
/* A length of zero is the end. False without memory. */
bool input_feed(struct input *input, const char *bytes, size_t length);
void input_close(struct input *input);
