/* Turns the bytes that a program prints into the lines that a terminal would show in the end.
 * Escape sequences and control characters are removed, and a carriage return redraws its line. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* A longer line is passed on in pieces of about this size, which end between two characters. */
enum { HUTCH_LINE_PIECE_BYTES = 4000 };

struct hutch__output_line {
    const char *text; /* with its newline, if it has one; a NUL follows */
    size_t length;
    /* These are the offsets in the program's output at which the line begins and ends. */
    uint64_t start;
    uint64_t end;
};

enum hutch__escape_state {
    HUTCH_IN_TEXT,
    HUTCH_AFTER_ESC,
    HUTCH_IN_CONTROL_SEQUENCE,
    HUTCH_IN_CONTROL_STRING,
};

/* Set the first three members to begin. */
struct hutch__lines {
    void (*on_line)(void *context, const struct hutch__output_line *line);
    void *context;
    uint64_t offset; /* of the next byte */

    struct hutch__buf unfinished; /* the line that a carriage return can still replace */
    uint64_t unfinished_start;
    enum hutch__escape_state escape_state; /* kept because a sequence can span two chunks */
    size_t escape_length;
    bool after_carriage_return;
};

void hutch__lines_add(struct hutch__lines *lines, const void *bytes, size_t length);
/* Passes on the unfinished line, and goes on after `length` bytes that are missing. */
void hutch__lines_skip(struct hutch__lines *lines, uint64_t length);
/* Passes on the unfinished line. With `more_may_come`, a character or an escape sequence that is
 * incomplete is held back, and `offset` then says where a later reader should begin. */
void hutch__lines_finish(struct hutch__lines *lines, bool more_may_come);
void hutch__lines_clear(struct hutch__lines *lines);
