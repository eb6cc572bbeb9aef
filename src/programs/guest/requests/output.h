/* Carries a command's pipe or terminal to a stream. When the stream has no room the pipe fills, and
 * that alone slows the writer. */
#pragma once

#include "programs/guest/core/loop.h"
#include "programs/guest/core/stream.h"

struct output {
    struct watch watch;
    struct stream *stream;
    enum hutch__channel channel;
    size_t owed; /* once sealed, the most that is still to send */
    bool is_terminal;
    bool sealed;
    bool grown;
};

/* Takes over a non-blocking descriptor. With -1, there is no output. */
void output_open(struct output *output, struct stream *stream, enum hutch__channel channel, int fd);
/* The command has exited: what is in the pipe now is its output, and what comes later is not. */
void output_seal(struct output *output);
/* Sends what it can. True once a sealed output owes nothing. */
bool output_resume(struct output *output);
void output_close(struct output *output);
