/* Strings: checking, formatting and quoting them. A function that returns `char *` gives a string
 * from malloc(), or NULL if memory runs out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

/* Sets of characters. Unlike <ctype.h>, they do not depend on the current locale. */
#define HUTCH_DIGITS "0123456789"
#define HUTCH_HEX_DIGITS HUTCH_DIGITS "abcdef"
#define HUTCH_LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define HUTCH_UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HUTCH_ALPHANUMERIC HUTCH_LOWER_CASE HUTCH_UPPER_CASE HUTCH_DIGITS

/* The byte order mark of UTF-8. */
#define HUTCH_BOM "\xef\xbb\xbf"

/* Whether `byte` is the second or a later byte of a UTF-8 character. It is inline, because the
 * guest uses it too. */
static inline bool hutch__text_is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Appends `bytes`, and replaces each byte that is not valid UTF-8 with U+FFFD. */
void hutch__text_append_utf8(struct hutch__buf *out, const char *bytes, size_t length);
/* Returns how many bytes at the end belong to an incomplete UTF-8 character. */
size_t hutch__text_incomplete_length(const char *bytes, size_t length);
/* Escapes control characters, so that the text is one line and cannot control a terminal. */
char *hutch__text_printable(const char *text);
/* Appends `word` so that a shell reads it as one word. Without `always_quote`, a word that has no
 * special character gets no quotes. */
void hutch__text_append_shell_word(struct hutch__buf *out, const char *word, bool always_quote);
/* Appends a duration in the largest unit that is exact, such as "30s", "5m" or "1500ms". */
void hutch__text_append_duration(struct hutch__buf *out, uint64_t ms);
/* Reads "500ms", "30s", "1.5m", "2h", or a bare number of seconds. */
bool hutch__text_parse_duration(const char *text, uint64_t *ms);
bool hutch__text_starts_with(const char *text, const char *prefix);
bool hutch__text_ends_with(const char *text, const char *suffix);
/* Whether `text` equals one of the strings that follow it. The last argument is NULL. */
bool hutch__text_is_one_of(const char *text, ...) __attribute__((sentinel));
/* Whether `text` has from `min_length` to `max_length` bytes, all of which are in `characters`. */
bool hutch__text_consists_of(const char *text, const char *characters, size_t min_length,
                             size_t max_length);
/* asprintf(), with the string as its result. */
char *hutch__text_format(const char *format, ...) HUTCH_PRINTF(1, 2);

/* Finds the known word closest to a mistyped one: offer each candidate, then read `best`. */
struct hutch__nearest {
    const char *word;
    const char *best;
    size_t distance;
};
void hutch__nearest_offer(struct hutch__nearest *nearest, const char *candidate);

/* The longest duration that hutch accepts is a year. A longer one is taken for a mistake. */
#define HUTCH_DURATION_MAX_MS (365ULL * 24 * 3600 * 1000)
