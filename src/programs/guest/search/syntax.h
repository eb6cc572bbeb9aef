/* The state that the two halves of the pattern's parser share. pattern.c reads the structure of a
 * pattern, and characters.c reads the parts that match one character. */
#pragma once

#include "base/buf.h"
#include "programs/guest/search/prefilter.h"

struct parser {
    const char *next;
    bool is_literal;
    bool ignores_case;
    bool mentions_carriage_return;
    struct hutch__buf *posix; /* This gets the POSIX extended regular expression. */
    const char *refusal;      /* This gives the cause and the remedy. */
};

/* Records why the pattern is refused, and returns false. */
static inline bool parser_refuse(struct parser *parser, const char *refusal)
{
    parser->refusal = refusal;
    return false;
}

/* Skips `text` if the rest of the pattern begins with it, and returns whether it did. */
bool parser_accept(struct parser *parser, const char *text);

/* This is what the prefilter may assume of the bytes of one character. */
struct character_bytes {
    struct needle start; /* The character begins with these bytes, which may be none. */
    bool is_whole;       /* It has no further bytes. */
};

/* Translates a character, a dot, a class such as \d, or a set in brackets. The translation is one
 * unit, so a quantifier can follow it. */
bool parse_character(struct parser *parser, struct character_bytes *bytes);
