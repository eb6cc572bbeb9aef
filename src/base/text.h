/* Text that is shown to people. Results come from malloc(), and are NULL without memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

/* Appends `bytes` as UTF-8, with U+FFFD for each byte that is not. */
void hutch__text_append_utf8(struct hutch__buf *out, const char *bytes, size_t length);
/* How many bytes at the end are the start of a character whose rest is missing. */
size_t hutch__text_unfinished(const char *bytes, size_t length);
/* Spells control characters out, so that the text is one line that cannot steer a terminal. */
char *hutch__text_printable(const char *text);
/* "30s", "5m", "1500ms". */
void hutch__text_append_duration(struct hutch__buf *out, uint64_t ms);
/* Reads "500ms", "30s", "1.5m", "2h", or a bare number of seconds. */
bool hutch__text_parse_duration(const char *text, uint64_t *ms);
bool hutch__text_starts_with(const char *text, const char *prefix);
/* Whether all of `text` matches an extended regular expression. */
bool hutch__text_matches(const char *text, const char *pattern);

/* Finds the known word closest to a mistyped one: offer each candidate, then read `best`. */
struct hutch__nearest {
    const char *word;
    const char *best;
    size_t distance;
};
void hutch__nearest_offer(struct hutch__nearest *nearest, const char *candidate);

/* A year; longer spans are mistakes. */
#define HUTCH_DURATION_MAX_MS (365ULL * 24 * 3600 * 1000)
