/* Copies a stream's input to a descriptor. The host gets credit only as the descriptor takes the
 * bytes, so the queue never grows beyond the stream's window. */
#pragma once

#include "programs/guest/link/stream.h"

struct input {
    struct watch watch;
    struct stream *stream; /* This is NULL when the input is closed. */
    struct hutch__buf queue;
    bool ended;
    /* A terminal cannot be closed, so the end of the input is typed as Ctrl-D. In the middle of a
     * line, that key has to be typed twice. */
    bool ends_with_ctrl_d;
    bool mid_line;
    /* A Ctrl-D ends only one read, and is lost if the terminal's mode changes first. With
     * `repeats_ctrl_d`, a timer types the key again and again, at growing intervals. */
    bool repeats_ctrl_d;
    bool last_eof_was_raw;
    struct watch timer;
    long repeat_ms;
    /* This optional callback may end the stream. `complete` is false if the reader went away before
     * it had taken all of the input. */
    void (*closed)(struct stream *stream, bool complete);
};

/* Takes over a non-blocking descriptor. If `fd` is -1, the input is discarded. */
void input_open(struct input *input, struct stream *stream, int fd);
/* A length of zero marks the end of the input. Returns false if there is no memory. */
bool input_feed(struct input *input, const char *bytes, size_t length);
void input_close(struct input *input);
