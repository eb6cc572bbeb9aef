/* Finds a pattern in a text, overlapping matches included, by the method of Knuth, Morris and
 * Pratt. That takes linear time on any text. memmem() does not: it has to start afresh after each
 * match, and on macOS it is quadratic even for one. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

struct hutch__matcher {
    const char *pattern;
    size_t pattern_length;
    uint32_t *fallbacks; /* how much of the pattern still matches when the next byte does not */
    const char *text;
    size_t text_length;
    size_t position;
    size_t matched;
    /* The first of the longest starts of the pattern that the search has passed. */
    size_t longest_length;
    size_t longest_start;
};

/* The pattern must not be empty, and must outlive the matcher. Returns false if memory runs out. */
bool hutch__matcher_init(struct hutch__matcher *matcher, const struct hutch__buf *pattern);
void hutch__matcher_start(struct hutch__matcher *matcher, const char *text, size_t length);
/* Gives the offset of the next match, or returns false if there is none. */
bool hutch__matcher_next(struct hutch__matcher *matcher, size_t *start);
void hutch__matcher_clear(struct hutch__matcher *matcher);

#define HUTCH_AUTO_MATCHER HUTCH_CLEANUP(hutch__matcher_clear) struct hutch__matcher
