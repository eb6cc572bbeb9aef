#include "programs/gateway/secrets/scrubber.h"

#include <string.h>

#include "base/text.h"

#define TOKEN_CHARACTERS HUTCH_ALPHANUMERIC "+/=_.:~-"

struct scrubber_rule {
    char *text;
    size_t length;
    char *replacement;
    const char *next_match; /* in the bytes that replace() is working on; NULL if there is none */
};

void scrubber_clear(struct scrubber *scrubber)
{
    for (size_t i = 0; i < scrubber->rule_count; i++) {
        free(scrubber->rules[i].text);
        free(scrubber->rules[i].replacement);
    }
    free(scrubber->rules);
    hutch__buf_clear(&scrubber->held);
    *scrubber = (struct scrubber){ 0 };
}

void scrubber_add(struct scrubber *scrubber, const char *text, const char *replacement)
{
    struct scrubber_rule *rules =
        realloc(scrubber->rules, (scrubber->rule_count + 1) * sizeof(*rules));
    if (!rules) {
        scrubber->failed = true;
        return;
    }
    scrubber->rules = rules;
    struct scrubber_rule *rule = &rules[scrubber->rule_count++];
    *rule = (struct scrubber_rule){ .text = strdup(text),
                                    .length = strlen(text),
                                    .replacement = strdup(replacement) };
    if (!rule->text || !rule->replacement)
        scrubber->failed = true;
    if (rule->length > scrubber->longest)
        scrubber->longest = rule->length;
    if (text[strspn(text, TOKEN_CHARACTERS)])
        scrubber->has_unusual_text = true;
}

static bool can_be_in_text(const struct scrubber *scrubber, char byte)
{
    return (unsigned char)byte >= ' ' &&
           (scrubber->has_unusual_text || strchr(TOKEN_CHARACTERS, byte));
}

/* Returns the first place at which a text could begin and go on after `end`. This must not compare
 * the bytes with the texts. A sandbox sees how much is held back, and could learn a value letter by
 * letter from a server that repeats its guesses. */
static const char *find_unfinished(const struct scrubber *scrubber, const char *start,
                                   const char *end)
{
    const char *place = end;
    while (place > start && (size_t)(end - place) + 1 < scrubber->longest &&
           can_be_in_text(scrubber, place[-1]))
        place--;
    return place;
}

/* Returns the rule that matches first at or after `start`, and of those the longest. */
static const struct scrubber_rule *find_match(struct scrubber *scrubber, const char *start,
                                              const char *end)
{
    const struct scrubber_rule *best = NULL;
    for (size_t i = 0; i < scrubber->rule_count; i++) {
        struct scrubber_rule *rule = &scrubber->rules[i];
        if (rule->next_match && rule->next_match < start)
            rule->next_match = memmem(start, (size_t)(end - start), rule->text, rule->length);
        if (rule->next_match &&
            (!best || rule->next_match < best->next_match ||
             (rule->next_match == best->next_match && rule->length > best->length)))
            best = rule;
    }
    return best;
}

/* Returns how many bytes at the end it has left unread. */
static size_t replace(struct scrubber *scrubber, const char *start, size_t length, bool is_last,
                      struct hutch__buf *out)
{
    out->failed = out->failed || scrubber->failed;
    if (!length || out->failed)
        return 0;
    const char *end = start + length;
    for (size_t i = 0; i < scrubber->rule_count; i++) {
        struct scrubber_rule *rule = &scrubber->rules[i];
        rule->next_match = memmem(start, length, rule->text, rule->length);
    }
    const char *limit = is_last ? end : find_unfinished(scrubber, start, end);
    const struct scrubber_rule *rule;
    while ((rule = find_match(scrubber, start, end)) && rule->next_match < limit) {
        hutch__buf_append(out, start, (size_t)(rule->next_match - start));
        hutch__buf_append(out, rule->replacement, strlen(rule->replacement));
        start = rule->next_match + rule->length;
        if (start > limit)
            limit = start;
    }
    hutch__buf_append(out, start, (size_t)(limit - start));
    return (size_t)(end - limit);
}

void scrubber_stream(struct scrubber *scrubber, const char *bytes, size_t length, bool is_last,
                     struct hutch__buf *out)
{
    struct hutch__buf *held = &scrubber->held;
    if (held->length) {
        hutch__buf_append(held, bytes, length);
        size_t left = replace(scrubber, held->data, held->length, is_last, out);
        hutch__buf_consume(held, held->length - left);
    } else {
        size_t left = replace(scrubber, bytes, length, is_last, out);
        if (left)
            hutch__buf_append(held, bytes + length - left, left);
    }
    out->failed = out->failed || held->failed;
}

void scrubber_whole(struct scrubber *scrubber, const char *bytes, size_t length,
                    struct hutch__buf *out)
{
    replace(scrubber, bytes, length, true, out);
}
