/* Reading one HTTP/1 message with llhttp. The gateway never passes on the bytes that it has read.
 * It writes each message anew from these parts, so that the next parser cannot see other
 * boundaries. */
#pragma once

#include <llhttp.h>

#include "programs/gateway/refusal.h"

struct reader {
    llhttp_t parser;
    struct hutch__buf title; /* a request's target, or a response's reason phrase */
    /* These two hold each name and each value with a NUL after it. */
    struct hutch__buf headers;
    struct hutch__buf trailers;
    struct hutch__buf body; /* what has arrived and is not taken yet, without its framing */
    bool skips_body;
    bool has_head;
    bool is_complete;
};

struct header {
    const char *name;
    const char *value;
};

void reader_clear(struct reader *reader);
#define AUTO_READER HUTCH_CLEANUP(reader_clear) struct reader

/* These two take a reader that is zeroed or has been used. With `skips_body`, the response ends
 * with its head, as the answer to HEAD or CONNECT does. */
void reader_begin_request(struct reader *reader);
void reader_begin_response(struct reader *reader, bool skips_body);
/* Consumes `input` up to the end of the message. */
bool reader_feed(struct reader *reader, struct hutch__buf *input, struct refusal *refusal);
/* Tells it that the connection has closed, which completes a response that has no stated length. */
void reader_end_input(struct reader *reader);

/* Steps through `headers` or `trailers`. *header must start zeroed. */
bool next_header(const struct hutch__buf *fields, struct header *header);
bool header_is(const struct header *header, const char *name);
/* Returns the first value of that header, or NULL. */
const char *reader_header(const struct reader *reader, const char *name);
size_t reader_count_headers(const struct reader *reader, const char *name);
bool reader_is_chunked(const struct reader *reader);

/* Appends one chunk of a chunked body, unless `bytes` is empty, and empties `bytes`. */
void write_chunk(struct hutch__buf *bytes, struct hutch__buf *out);
