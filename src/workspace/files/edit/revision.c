#include "workspace/files/edit/revision.h"

#include <string.h>

#include "workspace/files/edit/matcher.h"
#include "workspace/files/edit/near_match.h"

enum { PLACES_MAX = 10 };

/* One edit, in the form in which it is applied. */
struct replacement {
    struct hutch__document old;
    struct hutch__document new;
    struct hutch__matcher matcher;
    /* Only new_string has a CR in its line ends, so the caller wants exactly those. */
    bool has_own_ends;
    /* What both strings begin and end with is left alone, and so keeps its line ends. */
    size_t prefix_length;
    size_t suffix_length;
};

static void replacement_clear(struct replacement *replacement)
{
    hutch__document_clear(&replacement->old);
    hutch__document_clear(&replacement->new);
    hutch__matcher_clear(&replacement->matcher);
}

void hutch__revision_clear(struct hutch__revision *revision)
{
    hutch__document_clear(&revision->document);
}

int hutch__fail_too_large_to_edit(hutch_error **err)
{
    return hutch__fail(err, HUTCH_ELIMIT,
                       "the file is, or would be, over 16 MiB; edit it with a command such as sed");
}

static bool has_only_lf(const struct hutch__document *document)
{
    return hutch__document_count_ends(document, HUTCH_END_LF) == document->ends.length;
}

static bool parse_string(struct hutch__document *out, const json_t *string, bool cr_ends_lines)
{
    return hutch__document_parse(out, json_string_value(string), json_string_length(string),
                                 cr_ends_lines);
}

static int prepare(struct replacement *out, const struct hutch__edit *edit, bool cr_ends_lines,
                   hutch_error **err)
{
    if (json_string_length(edit->old_string) > HUTCH_EDITED_BYTES_MAX ||
        json_string_length(edit->new_string) > HUTCH_EDITED_BYTES_MAX)
        return hutch__fail_too_large_to_edit(err);
    if (!parse_string(&out->old, edit->old_string, cr_ends_lines) ||
        !parse_string(&out->new, edit->new_string, cr_ends_lines) ||
        !hutch__matcher_init(&out->matcher, &out->old.text))
        return hutch__fail_memory(err);
    out->has_own_ends = has_only_lf(&out->old) && !has_only_lf(&out->new);
    if (out->has_own_ends)
        return 0;
    const struct hutch__buf *old = &out->old.text;
    const struct hutch__buf *new = &out->new.text;
    size_t shorter = HUTCH_MIN(old->length, new->length);
    size_t prefix = 0;
    while (prefix < shorter && old->data[prefix] == new->data[prefix])
        prefix++;
    if (prefix == old->length && prefix == new->length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the two strings differ only in their line ends, which an edit keeps; "
                           "convert the file with a command such as sed");
    size_t suffix = 0;
    while (prefix + suffix < shorter &&
           old->data[old->length - 1 - suffix] == new->data[new->length - 1 - suffix])
        suffix++;
    out->prefix_length = prefix;
    out->suffix_length = suffix;
    return 0;
}

/* In a file of unknown encoding, only ASCII is sure to mean the same as in the call. */
static int require_ascii(const struct replacement *replacement, hutch_error **err)
{
    const struct hutch__buf *old = &replacement->old.text;
    const struct hutch__buf *new = &replacement->new.text;
    if (!hutch__is_ascii(old->data, old->length))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file is not UTF-8, so old_string must be ASCII, and U+FFFD does "
                           "not match the byte that it stands for; choose text beside such bytes, "
                           "or convert the file with iconv");
    if (!hutch__is_ascii(new->data, new->length))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file is not UTF-8, and new_string is not ASCII, so the edit would "
                           "mix two encodings; keep to ASCII, or convert the file with iconv, edit "
                           "it and convert it back");
    return 0;
}

static bool is_digit(unsigned char byte)
{
    return byte >= '0' && byte <= '9';
}

/* In Shift-JIS, GBK and Big5, a byte from @ to ~ can be the second of a character's two. In
 * GB18030, digits are the second and the fourth of a character's four. */
static bool may_be_inside_character(const struct hutch__buf *text, size_t offset)
{
    const unsigned char *byte = (const unsigned char *)text->data + offset;
    if (!offset || byte[-1] <= 0x80)
        return false;
    if (is_digit(*byte))
        return byte[1] > 0x80 || (offset >= 3 && is_digit(byte[-2]) && byte[-3] > 0x80);
    return *byte >= '@' && *byte <= '~';
}

struct matches {
    size_t count;
    size_t separate_count; /* how many remain if each that overlaps an earlier one is dropped */
    struct hutch__span places[PLACES_MAX];
};

static int find_matches(const struct hutch__revision *revision, struct hutch__matcher *matcher,
                        struct matches *out, hutch_error **err)
{
    const struct hutch__buf *text = &revision->document.text;
    hutch__matcher_start(matcher, text->data, text->length);
    size_t free_from = 0;
    for (size_t start; hutch__matcher_next(matcher, &start); out->count++) {
        if (!revision->kind.is_utf8 && may_be_inside_character(text, start))
            return hutch__fail(err, HUTCH_EINVALID,
                               "the file is not UTF-8, and a match in line %zu may begin inside a "
                               "character of an encoding such as Shift-JIS or GBK; let old_string "
                               "begin elsewhere, or convert the file with iconv",
                               hutch__line_number_at(text, start));
        size_t end = start + matcher->pattern_length;
        if (out->count < PLACES_MAX)
            out->places[out->count] = (struct hutch__span){ start, end };
        if (start >= free_from) {
            out->separate_count++;
            free_from = end;
        }
    }
    return 0;
}

static int fail_ambiguous(struct hutch__tool_call *call, const struct hutch__buf *text,
                          const struct matches *matches, hutch_error **err)
{
    size_t shown_count = HUTCH_MIN(matches->count, PLACES_MAX);
    HUTCH_AUTO_BUF struct hutch__buf message = { 0 };
    hutch__buf_printf(&message, "old_string occurs %zu times, at lines", matches->count);
    for (size_t i = 0; i < shown_count; i++)
        hutch__buf_printf(&message, "%s %zu", i ? "," : "",
                          hutch__line_number_at(text, matches->places[i].start));
    hutch__buf_printf(&message,
                      "%s; add the lines around the one that you mean, or set replace_all",
                      shown_count < matches->count ? " and later" : "");
    if (matches->separate_count < matches->count)
        hutch__buf_printf(&message,
                          ". The matches overlap, so replace_all would go from the top and replace "
                          "%zu of them",
                          matches->separate_count);
    if (message.failed)
        return hutch__fail_memory(err);
    hutch__tool_print(call, "The places:");
    hutch__excerpt_print(call, text, matches->places, shown_count, 1);
    return hutch__fail(err, HUTCH_EINVALID, "%s", message.data);
}

/* Records that `removed` bytes at `start` have become `added` bytes. Earlier changes that this one
 * touches are merged with it, and those after it are moved. */
static void note_change(struct hutch__revision *revision, size_t start, size_t removed,
                        size_t added)
{
    struct hutch__span *changes = revision->changes;
    size_t first = revision->change_count;
    while (first && changes[first - 1].end >= start)
        first--;
    struct hutch__span merged = { start, start + removed };
    size_t after = first;
    for (; after < revision->change_count && changes[after].start <= start + removed; after++) {
        merged.start = HUTCH_MIN(merged.start, changes[after].start);
        if (changes[after].end > merged.end)
            merged.end = changes[after].end;
    }
    memmove(changes + first + 1, changes + after,
            (revision->change_count - after) * sizeof(*changes));
    revision->change_count = revision->change_count + 1 - (after - first);
    changes[first] = merged;
    for (size_t i = first; i < revision->change_count; i++) {
        if (i > first)
            changes[i].start = changes[i].start + added - removed;
        changes[i].end = changes[i].end + added - removed;
    }
    if (revision->change_count > HUTCH_REVISION_CHANGES_MAX) {
        revision->change_count = HUTCH_REVISION_CHANGES_MAX;
        revision->has_more_changes = true;
    }
}

/* Builds the edited document, going once through the one that it replaces. */
struct rewriter {
    const struct hutch__document *from;
    struct hutch__document *to;
    size_t offset;
    size_t line;    /* how many line ends lie before `offset` */
    char first_end; /* see struct hutch__revision */
};

static void copy_up_to(struct rewriter *rewriter, size_t end)
{
    const char *text = rewriter->from->text.data + rewriter->offset;
    size_t line_count = hutch__count_newlines(text, end - rewriter->offset);
    hutch__buf_append(&rewriter->to->text, text, end - rewriter->offset);
    hutch__buf_append(&rewriter->to->ends, hutch__buf_text(&rewriter->from->ends) + rewriter->line,
                      line_count);
    rewriter->offset = end;
    rewriter->line += line_count;
}

/* The whole lines of a replaced text that have not yet turned up in its replacement. */
struct old_lines {
    const char *next;
    const char *end;
    size_t index; /* of the line end that follows `next`, in the document */
};

/* Looks for `line`, which ends in its newline, among the next old lines. If it is there, this
 * consumes the old lines up to it, and gives the index of its line end. */
static void take_same_line(struct old_lines *old, const char *line, size_t length, size_t *index)
{
    enum { LINES_AHEAD_MAX = 100 };
    const char *next = old->next;
    for (size_t ahead = 0; ahead < LINES_AHEAD_MAX; ahead++) {
        const char *newline = memchr(next, '\n', (size_t)(old->end - next));
        if (!newline)
            break;
        if ((size_t)(newline + 1 - next) == length && memcmp(next, line, length) == 0) {
            *index = old->index + ahead;
            old->index = *index + 1;
            old->next = newline + 1;
            return;
        }
        next = newline + 1;
    }
}

/* Only where the replaced line ends differ in kind does it matter which line keeps which. */
static struct old_lines find_old_lines(const struct rewriter *rewriter, size_t removed,
                                       size_t removed_lines)
{
    const char *start = rewriter->from->text.data + rewriter->offset;
    const char *ends = hutch__buf_text(&rewriter->from->ends) + rewriter->line;
    size_t count = HUTCH_MIN(removed_lines + 1, rewriter->from->ends.length - rewriter->line);
    struct old_lines old = { .next = start + removed,
                             .end = start + removed,
                             .index = rewriter->line + 1 };
    if (removed_lines > 1 && memcmp(ends, ends + 1, count - 1) != 0)
        old.next = (const char *)memchr(start, '\n', removed) + 1;
    return old;
}

/* A line that is in both texts keeps its end. The other new line ends take the kinds of the
 * replaced ones, in order. Any further ones take the kind of the line in which the replaced text
 * ends, or in a last line without an end, that of the line before it. */
static void replace_next(struct rewriter *rewriter, const struct replacement *replacement,
                         size_t removed, size_t added)
{
    const struct hutch__buf *ends = &rewriter->from->ends;
    const char *new_text = replacement->new.text.data + replacement->prefix_length;
    size_t removed_lines =
        hutch__count_newlines(rewriter->from->text.data + rewriter->offset, removed);
    size_t added_lines = hutch__count_newlines(new_text, added);
    struct old_lines old = find_old_lines(rewriter, removed, removed_lines);
    hutch__buf_append(&rewriter->to->text, new_text, added);
    const char *line = new_text;
    for (size_t i = 0; i < added_lines; i++) {
        const char *next = (const char *)memchr(line, '\n', (size_t)(new_text + added - line)) + 1;
        size_t index = rewriter->line + HUTCH_MIN(i, removed_lines);
        if (i > 0)
            take_same_line(&old, line, (size_t)(next - line), &index);
        char end = rewriter->first_end;
        if (replacement->has_own_ends && replacement->new.ends.data[i] != HUTCH_END_LF)
            end = replacement->new.ends.data[i];
        else if (ends->length)
            end = ends->data[HUTCH_MIN(index, ends->length - 1)];
        hutch__buf_append(&rewriter->to->ends, &end, 1);
        line = next;
    }
    rewriter->offset += removed;
    rewriter->line += removed_lines;
}

static int replace_matches(struct hutch__revision *revision, struct replacement *replacement,
                           size_t count, hutch_error **err)
{
    const struct hutch__buf *text = &revision->document.text;
    size_t kept = replacement->prefix_length + replacement->suffix_length;
    size_t removed = replacement->old.text.length - kept;
    size_t added = replacement->new.text.length - kept;
    uint64_t new_length = text->length - count * removed + (uint64_t)count * added;
    if (new_length > HUTCH_EDITED_BYTES_MAX)
        return hutch__fail_too_large_to_edit(err);
    HUTCH_AUTO_DOCUMENT edited = { 0 };
    hutch__buf_reserve(&edited.text, (size_t)new_length);
    struct rewriter rewriter = { .from = &revision->document,
                                 .to = &edited,
                                 .first_end = revision->first_end };
    hutch__matcher_start(&replacement->matcher, text->data, text->length);
    size_t free_from = 0;
    for (size_t start; hutch__matcher_next(&replacement->matcher, &start);) {
        if (start < free_from)
            continue;
        free_from = start + replacement->old.text.length;
        copy_up_to(&rewriter, start + replacement->prefix_length);
        note_change(revision, edited.text.length, removed, added);
        replace_next(&rewriter, replacement, removed, added);
    }
    copy_up_to(&rewriter, text->length);
    if (edited.text.failed || edited.ends.failed)
        return hutch__fail_memory(err);
    hutch__document_clear(&revision->document);
    revision->document = edited;
    edited = (struct hutch__document){ 0 };
    revision->replacement_count += count;
    return 0;
}

int hutch__revision_apply(struct hutch__tool_call *call, struct hutch__revision *revision,
                          const struct hutch__edit *edit, hutch_error **err)
{
    HUTCH_CLEANUP(replacement_clear) struct replacement replacement = { 0 };
    HUTCH_TRY(prepare(&replacement, edit, revision->kind.cr_ends_lines, err));
    if (!revision->kind.is_utf8)
        HUTCH_TRY(require_ascii(&replacement, err));
    struct matches matches = { 0 };
    HUTCH_TRY(find_matches(revision, &replacement.matcher, &matches, err));
    if (!matches.count)
        return hutch__fail_without_match(call, &revision->document, &replacement.old.text,
                                         &replacement.new.text, err);
    if (matches.count > 1 && !edit->replace_all)
        return fail_ambiguous(call, &revision->document.text, &matches, err);
    return replace_matches(revision, &replacement, matches.separate_count, err);
}
