/* A growing argv or environment. After a failed allocation, hutch__words_array() returns NULL, so
 * the calls that add words need no checks. */
#pragma once

#include "base/buf.h"

struct hutch__words {
    struct hutch__buf bytes; /* each word with its NUL */
    size_t count;
};

void hutch__words_add(struct hutch__words *words, const char *format, ...) HUTCH_PRINTF(2, 3);
/* Splits `literal` at its spaces, and adds each word. Never give it a user's text, in which a space
 * would start a further argument. */
void hutch__words_split(struct hutch__words *words, const char *literal);
void hutch__words_extend(struct hutch__words *words, const struct hutch__words *more);
/* Adds each of `more` with `prefix` in front of it. */
void hutch__words_extend_with_prefix(struct hutch__words *words, const char *prefix,
                                     const struct hutch__words *more);
/* A NULL-terminated array from malloc() that points into the words, or NULL. */
const char **hutch__words_array(const struct hutch__words *words);
void hutch__words_clear(struct hutch__words *words);

#define HUTCH_AUTO_WORDS(name) HUTCH_CLEANUP(hutch__words_clear) struct hutch__words name = { 0 }
