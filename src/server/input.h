/* What the JSON-RPC server reads from stdin. This module cuts the input into lines, and measures
 * messages so that the server can refuse one that would take too much memory. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

enum {
    MESSAGE_BYTES_MAX = 32 << 20,
    /* The values are limited too, because even {} takes about 250 bytes once it is parsed. */
    MESSAGE_VALUES_MAX = 200000,
};

struct line_reader {
    struct hutch__buf pending;
    size_t searched_bytes; /* this much of `pending` is known to hold no newline */
    bool is_oversized;     /* the line is too long, so only its start and its end are kept */
    void (*on_line)(const char *line, size_t length, bool is_oversized);
};

/* Calls read() once, and passes each complete line to on_line. Returns false at the end of
 * stdin. */
bool line_reader_read(struct line_reader *reader);

/* Gives an upper bound on the number of values in the line, which need not be valid JSON. */
size_t message_count_values(const char *line, size_t length);
/* Estimates the memory that a parsed message takes, erring on the high side. */
size_t message_memory_bytes(json_t *value);
/* Finds the id of a message that cannot be parsed, so that its sender does not wait for an answer
 * for ever. The result is a new reference, or NULL. */
json_t *message_recover_id(const char *line, size_t length);
