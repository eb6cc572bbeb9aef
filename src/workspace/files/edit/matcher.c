#include "workspace/files/edit/matcher.h"

static size_t extend_match(const struct hutch__matcher *matcher, size_t matched, char byte)
{
    while (matched && matcher->pattern[matched] != byte)
        matched = matcher->fallbacks[matched - 1];
    return matcher->pattern[matched] == byte ? matched + 1 : 0;
}

bool hutch__matcher_init(struct hutch__matcher *matcher, const struct hutch__buf *pattern)
{
    *matcher = (struct hutch__matcher){ .pattern = pattern->data,
                                        .pattern_length = pattern->length,
                                        .fallbacks = calloc(pattern->length, sizeof(uint32_t)) };
    if (!matcher->fallbacks)
        return false;
    for (size_t i = 1; i < pattern->length; i++)
        matcher->fallbacks[i] =
            (uint32_t)extend_match(matcher, matcher->fallbacks[i - 1], pattern->data[i]);
    return true;
}

void hutch__matcher_start(struct hutch__matcher *matcher, const char *text, size_t length)
{
    matcher->text = text;
    matcher->text_length = length;
    matcher->position = 0;
    matcher->matched = 0;
    matcher->longest_length = 0;
    matcher->longest_start = 0;
}

bool hutch__matcher_next(struct hutch__matcher *matcher, size_t *start)
{
    size_t matched = matcher->matched;
    for (size_t i = matcher->position; i < matcher->text_length; i++) {
        matched = extend_match(matcher, matched, matcher->text[i]);
        if (matched > matcher->longest_length) {
            matcher->longest_length = matched;
            matcher->longest_start = i + 1 - matched;
        }
        if (matched == matcher->pattern_length) {
            *start = i + 1 - matched;
            matcher->position = i + 1;
            matcher->matched = matcher->fallbacks[matched - 1];
            return true;
        }
    }
    matcher->position = matcher->text_length;
    return false;
}

void hutch__matcher_clear(struct hutch__matcher *matcher)
{
    free(matcher->fallbacks);
    matcher->fallbacks = NULL;
}
