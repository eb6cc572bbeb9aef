/* Carries a pipe to a stream. When the stream has no room the pipe fills, and that alone slows the
 * writer. */
#pragma once

#include "guest/loop.h"
#include "guest/stream.h"

struct output {
    struct watch watch;
    struct stream *stream;
    enum hutch__channel channel;
    size_t owed; /* once sealed, the bytes still to send */
    bool sealed;
    bool grown;
};

/* Returns the end to write to, or -1. */
int output_open(struct output *output, struct stream *stream, enum hutch__channel channel);
/* The command has exited: what is in the pipe now is its output, and what comes later is not. */
void output_seal(struct output *output);
/* Sends what it can. True once a sealed output owes nothing. */
bool output_resume(struct output *output);
/* Children that still hold the pipe may go on writing: it is drained for as long as they do. */
void output_close(struct output *output);
