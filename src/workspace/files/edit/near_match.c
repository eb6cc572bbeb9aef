/* Both texts are first folded: white space is dropped, and typographic quotes and dashes become
 * plain ones. If the folded old_string is in the folded file, that is the place. Otherwise the
 * place is the window of the file that shares the most groups of four bytes with it. Each step
 * takes linear time. */
#include "workspace/files/edit/near_match.h"

#include <string.h>

#include "base/text.h"
#include "workspace/files/edit/difference.h"
#include "workspace/files/edit/excerpt.h"
#include "workspace/files/edit/matcher.h"

enum {
    GROUP_BYTES = 4,
    GROUP_HASH_BITS = 18,
    SHARED_PERCENT_MIN = 40,
    /* A shorter common start may be chance, and does not show how the two texts line up. */
    ANCHOR_BYTES_MIN = 6,
    NEW_STRING_BYTES_MIN = 8,
};

/* Characters that a model tends to write differently. Those that fold to 0 are dropped. */
static const struct {
    const char *character;
    char folded;
} lookalikes[] = {
    { "\u2018", '\'' }, { "\u2019", '\'' }, { "\u201c", '"' }, { "\u201d", '"' }, { "\u2013", '-' },
    { "\u2014", '-' },  { "\u00a0", 0 },    { "\u202f", 0 },   { "\u200b", 0 },   { "\ufeff", 0 },
};

/* Returns the length of the character at `text`, and gives the byte that it folds to, or 0. */
static size_t fold_character(const char *text, char *folded)
{
    *folded = *text;
    if ((unsigned char)*text <= ' ')
        *folded = 0;
    if ((unsigned char)*text < 0xc2)
        return 1;
    for (size_t i = 0; i < HUTCH_COUNT(lookalikes); i++) {
        if (*text == *lookalikes[i].character &&
            hutch__text_starts_with(text, lookalikes[i].character)) {
            *folded = lookalikes[i].folded;
            return strlen(lookalikes[i].character);
        }
    }
    return 1;
}

static void fold(const struct hutch__buf *text, struct hutch__buf *out)
{
    char *room = hutch__buf_reserve(out, text->length);
    if (!room)
        return;
    size_t length = 0;
    for (size_t i = 0; i < text->length;) {
        i += fold_character(text->data + i, room + length);
        if (room[length])
            length++;
    }
    hutch__buf_commit(out, length);
}

/* Returns the offset in `text` of the character that became byte number `index` when folded. */
static size_t unfold_offset(const struct hutch__buf *text, size_t index)
{
    size_t offset = 0;
    while (offset < text->length) {
        char folded;
        size_t length = fold_character(text->data + offset, &folded);
        if (folded && index-- == 0)
            break;
        offset += length;
    }
    return offset;
}

static size_t hash_group(const char *bytes)
{
    uint32_t group;
    memcpy(&group, bytes, sizeof(group));
    return (group * 2654435761U) >> (32 - GROUP_HASH_BITS);
}

/* Slides a window of the pattern's length over the text, and gives the start of the one that shares
 * the most groups with the pattern. `missing` counts how often the window lacks each group. Returns
 * false if no window shares enough. */
static bool find_best_window(const struct hutch__buf *text, const struct hutch__buf *pattern,
                             int32_t *missing, size_t *start)
{
    if (pattern->length < GROUP_BYTES)
        return false;
    size_t group_count = pattern->length - GROUP_BYTES + 1;
    for (size_t i = 0; i < group_count; i++)
        missing[hash_group(pattern->data + i)]++;
    size_t shared = 0;
    size_t most_shared = 0;
    for (size_t i = 0; i + GROUP_BYTES <= text->length; i++) {
        if (i >= group_count && ++missing[hash_group(text->data + i - group_count)] > 0)
            shared--;
        if (missing[hash_group(text->data + i)]-- > 0)
            shared++;
        if (shared > most_shared) {
            most_shared = shared;
            *start = i < group_count ? 0 : i + 1 - group_count;
        }
    }
    return most_shared * 100 >= group_count * SHARED_PERCENT_MIN;
}

struct near_match {
    bool is_found;
    bool is_loosely_equal; /* whether the two are the same when folded */
    bool is_aligned;       /* whether `span` starts where the visible text of old_string does */
    struct hutch__span span;
};

static int find_near_match(const struct hutch__buf *file, const struct hutch__buf *old,
                           struct near_match *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf pattern = { 0 };
    fold(file, &text);
    fold(old, &pattern);
    if (text.failed || pattern.failed)
        return hutch__fail_memory(err);
    if (!pattern.length)
        return 0;
    HUTCH_AUTO_MATCHER matcher = { 0 };
    HUTCH_AUTO_FREE int32_t *missing = calloc(1 << GROUP_HASH_BITS, sizeof(*missing));
    if (!missing || !hutch__matcher_init(&matcher, &pattern))
        return hutch__fail_memory(err);
    size_t start = 0;
    hutch__matcher_start(&matcher, text.data, text.length);
    out->is_loosely_equal = hutch__matcher_next(&matcher, &start);
    out->is_aligned = out->is_loosely_equal;
    out->is_found = out->is_loosely_equal || find_best_window(&text, &pattern, missing, &start);
    if (!out->is_found)
        return 0;
    if (!out->is_aligned) {
        /* The window is only roughly in place, so the start of old_string is looked for near it. */
        size_t from = start - HUTCH_MIN(start, pattern.length / 2);
        size_t unused;
        hutch__matcher_start(&matcher, text.data + from,
                             HUTCH_MIN(text.length - from, 2 * pattern.length));
        hutch__matcher_next(&matcher, &unused);
        out->is_aligned = matcher.longest_length >= ANCHOR_BYTES_MIN;
        if (out->is_aligned)
            start = from + matcher.longest_start;
    }
    out->span.start = unfold_offset(file, start);
    out->span.end = unfold_offset(file, HUTCH_MIN(start + pattern.length, text.length) - 1) + 1;
    return 0;
}

/* Copies `old` without the numbers that read_file or grep -n put before lines. Returns false unless
 * every line has one. Only the first of several may lack it, since a copy can start mid-line. */
static bool strip_line_numbers(const struct hutch__buf *old, struct hutch__buf *out)
{
    bool has_number = false;
    const char *end = old->data + old->length;
    for (const char *line = old->data; line < end;) {
        const char *digits = line + strspn(line, " ");
        const char *separator = digits + strspn(digits, HUTCH_DIGITS);
        if (separator > digits && (*separator == '\t' || *separator == ':')) {
            has_number = true;
            line = separator + 1;
        } else if (line > old->data) {
            return false;
        }
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *next = newline ? newline + 1 : end;
        hutch__buf_append(out, line, (size_t)(next - line));
        line = next;
    }
    return has_number && out->length;
}

/* Gives the one place that has new_string, or leaves `place` empty. Text that is short, frequent or
 * a part of old_string could be there without the edit having been made, and so does not count. */
static int find_new_string(const struct hutch__buf *file, const struct hutch__buf *old,
                           const struct hutch__buf *new, struct hutch__span *place,
                           hutch_error **err)
{
    if (new->length < NEW_STRING_BYTES_MIN)
        return 0;
    HUTCH_AUTO_MATCHER matcher = { 0 };
    if (!hutch__matcher_init(&matcher, new))
        return hutch__fail_memory(err);
    size_t start;
    size_t second;
    hutch__matcher_start(&matcher, old->data, old->length);
    if (hutch__matcher_next(&matcher, &start))
        return 0;
    hutch__matcher_start(&matcher, file->data, file->length);
    if (hutch__matcher_next(&matcher, &start) && !hutch__matcher_next(&matcher, &second))
        *place = (struct hutch__span){ start, start + new->length };
    return 0;
}

int hutch__fail_without_match(struct hutch__tool_call *call, const struct hutch__document *file,
                              const struct hutch__buf *old, const struct hutch__buf *new,
                              hutch_error **err)
{
    if (!file->text.length)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "old_string is not in the file, which is empty; use write_file");
    HUTCH_AUTO_BUF struct hutch__buf message = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf stripped = { 0 };
    struct near_match match = { 0 };
    hutch__buf_printf(&message, "old_string is not in the file");
    if (strip_line_numbers(old, &stripped) && !stripped.failed)
        HUTCH_TRY(find_near_match(&file->text, &stripped, &match, err));
    if (match.is_loosely_equal) {
        hutch__buf_printf(&message, ". Its lines begin with line numbers, which are not part of "
                                    "the file; leave out each number and the tab after it");
    } else {
        HUTCH_TRY(find_near_match(&file->text, old, &match, err));
        if (match.is_aligned) {
            hutch__buf_printf(&message, ". The first difference is that ");
            hutch__difference_describe(&message, &file->text, match.span.start, old,
                                       unfold_offset(old, 0));
        }
    }
    if (old->data[old->length - 1] == '\r' && hutch__document_count_ends(file, HUTCH_END_CRLF))
        hutch__buf_printf(&message, ". It ends in a CR, and an edit cannot split a CRLF; write a "
                                    "line end as \\n, or convert the file with a command");
    if (match.is_found) {
        hutch__tool_print(call, "The nearest match:");
        hutch__excerpt_print(call, &file->text, &match.span, 1, 1);
    }
    struct hutch__span place = { 0 };
    HUTCH_TRY(find_new_string(&file->text, old, new, &place, err));
    if (place.end) {
        hutch__buf_printf(&message,
                          ". new_string is already there, at line %zu, so the edit may have been "
                          "made before",
                          hutch__line_number_at(&file->text, place.start));
    } else if (match.is_found) {
        hutch__buf_printf(&message, ". If the nearest match is the place, copy its text exactly");
    } else {
        hutch__buf_printf(&message, ". Nothing in it is similar; check the path, or read it again");
    }
    if (place.end && (place.start >= match.span.end || place.end <= match.span.start)) {
        hutch__tool_print(call, "The place of new_string:");
        hutch__excerpt_print(call, &file->text, &place, 1, 1);
    }
    if (message.failed || stripped.failed)
        return hutch__fail_memory(err);
    return hutch__fail(err, HUTCH_ENOT_FOUND, "%s", message.data);
}
