#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *suffix;
    uint64_t ms;
} duration_units[] = { { "h", 3600000 }, { "m", 60000 }, { "s", 1000 }, { "ms", 1 }, { "", 1000 } };

/* How many bytes the UTF-8 character has that begins with this byte. */
static size_t character_length(unsigned char first)
{
    if (first >= 0xf0)
        return 4;
    if (first >= 0xe0)
        return 3;
    return first >= 0xc2 ? 2 : 1;
}

/* Appends the bytes only if they are valid UTF-8. jansson is the judge, because the text ends up in
 * JSON. The iconv() of macOS accepts code points that JSON cannot hold. */
static bool append_if_valid(struct hutch__buf *out, const char *bytes, size_t length)
{
    errno = 0;
    json_t *string = json_stringn(bytes, length);
    if (!string) {
        out->failed = out->failed || errno == ENOMEM;
        return false;
    }
    json_decref(string);
    hutch__buf_append(out, bytes, length);
    return true;
}

static size_t ascii_length(const char *bytes, size_t length)
{
    size_t count = 0;
    while (count < length && (unsigned char)bytes[count] < 0x80)
        count++;
    return count;
}

void hutch__text_append_utf8(struct hutch__buf *out, const char *bytes, size_t length)
{
    if (!length || append_if_valid(out, bytes, length))
        return;
    /* jansson does not say where the fault is, so it is asked about one character at a time. */
    while (length && !out->failed) {
        size_t step = ascii_length(bytes, length);
        if (step) {
            hutch__buf_append(out, bytes, step);
        } else {
            step = HUTCH_MIN(character_length((unsigned char)*bytes), length);
            if (!append_if_valid(out, bytes, step)) {
                hutch__buf_append(out, "\xef\xbf\xbd", 3);
                step = 1;
            }
        }
        bytes += step;
        length -= step;
    }
}

size_t hutch__text_incomplete_length(const char *bytes, size_t length)
{
    for (size_t count = 1; count <= 3 && count <= length; count++) {
        unsigned char byte = (unsigned char)bytes[length - count];
        bool is_continuation = (byte & 0xc0) == 0x80;
        if (!is_continuation)
            return character_length(byte) > count ? count : 0;
    }
    return 0;
}

/* In UTF-8, the C1 control characters are 0xc2 followed by a byte from 0x80 to 0x9f. */
char *hutch__text_printable(const char *text)
{
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '\n')
            hutch__buf_append(&out, "\\n", 2);
        else if (*c < 0x20 || *c == 0x7f)
            hutch__buf_printf(&out, "\\x%02x", *c);
        else if (*c == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f)
            hutch__buf_printf(&out, "\\u%04x", *++c);
        else
            hutch__buf_append(&out, c, 1);
    }
    return hutch__buf_take(&out);
}

void hutch__text_append_shell_word(struct hutch__buf *out, const char *word, bool always_quote)
{
    if (!always_quote &&
        hutch__text_consists_of(word, HUTCH_ALPHANUMERIC "_-+=/.,:@%", 1, SIZE_MAX)) {
        hutch__buf_append(out, word, strlen(word));
        return;
    }
    hutch__buf_append(out, "'", 1);
    for (const char *quote = strchr(word, '\''); quote; quote = strchr(word, '\'')) {
        hutch__buf_append(out, word, (size_t)(quote - word));
        hutch__buf_append(out, "'\\''", 4);
        word = quote + 1;
    }
    hutch__buf_append(out, word, strlen(word));
    hutch__buf_append(out, "'", 1);
}

void hutch__text_append_duration(struct hutch__buf *out, uint64_t ms)
{
    size_t unit = 0;
    while (ms % duration_units[unit].ms)
        unit++;
    hutch__buf_printf(out, "%llu%s", (unsigned long long)(ms / duration_units[unit].ms),
                      duration_units[unit].suffix);
}

bool hutch__text_parse_duration(const char *text, uint64_t *ms)
{
    /* This avoids strtod(), whose decimal point depends on the current locale. */
    enum { DIGITS_MAX = 12 };
    uint64_t digits = 0;
    uint64_t scale = 1;
    int count = 0;
    bool in_fraction = false;
    for (;; text++) {
        if (*text == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*text))
            break;
        if (++count > DIGITS_MAX)
            return false;
        digits = digits * 10 + (uint64_t)(*text - '0');
        if (in_fraction)
            scale *= 10;
    }
    for (size_t i = 0; count && i < HUTCH_COUNT(duration_units); i++) {
        if (strcmp(text, duration_units[i].suffix) == 0) {
            /* Round up, so that a tiny duration does not become 0, which would mean no limit. */
            *ms = (digits * duration_units[i].ms + scale - 1) / scale;
            return *ms <= HUTCH_DURATION_MAX_MS;
        }
    }
    return false;
}

bool hutch__text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool hutch__text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool hutch__text_is_one_of(const char *text, ...)
{
    va_list candidates;
    va_start(candidates, text);
    const char *candidate = va_arg(candidates, const char *);
    while (candidate && strcmp(text, candidate) != 0)
        candidate = va_arg(candidates, const char *);
    va_end(candidates);
    return candidate != NULL;
}

bool hutch__text_consists_of(const char *text, const char *characters, size_t min_length,
                             size_t max_length)
{
    size_t length = strspn(text, characters);
    return text[length] == '\0' && length >= min_length && length <= max_length;
}

char *hutch__text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

/* The Levenshtein distance, ignoring case. Only the start of a very long `word` counts. */
static size_t edit_distance(const char *word, const char *candidate)
{
    enum { WORD_MAX = 64 };
    size_t length = strnlen(word, WORD_MAX);
    size_t row[WORD_MAX + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (const char *c = candidate; *c; c++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            bool same = tolower((unsigned char)*c) == tolower((unsigned char)word[i - 1]);
            size_t by_replacing = diagonal + (same ? 0 : 1);
            size_t by_inserting_or_deleting = HUTCH_MIN(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = HUTCH_MIN(by_replacing, by_inserting_or_deleting);
        }
    }
    return row[length];
}

void hutch__nearest_offer(struct hutch__nearest *nearest, const char *candidate)
{
    const char *word = nearest->word;
    size_t distance = edit_distance(word, candidate);
    /* If one word contains the other, as "environment" does "env", they count as near however much
     * their lengths differ. */
    if (strlen(word) >= 3 && strlen(candidate) >= 3 &&
        (strcasestr(candidate, word) || strcasestr(word, candidate)))
        distance = HUTCH_MIN(distance, 2);
    /* Of two that are equally near, the one with the right first letter is more likely meant. */
    bool wins_tie = nearest->best && distance == nearest->distance && *candidate == *word &&
                    *nearest->best != *word;
    if (!nearest->best || distance < nearest->distance || wins_tie) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
