#include "workspace/files/edit/difference.h"

#include <string.h>

#include "base/text.h"
#include "workspace/files/content.h"
#include "workspace/files/edit/excerpt.h"

enum { QUOTED_BYTES_MAX = 40 };

/* A position in one of the two texts. */
struct side {
    const struct hutch__buf *text;
    size_t offset;
};

static const char *rest_of(struct side side)
{
    return side.text->data + side.offset;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_plain(char byte)
{
    return (byte >= ' ' && byte < 0x7f) || byte == '\t' || byte == '\n';
}

static void describe_blanks(struct hutch__buf *out, struct side side)
{
    size_t tabs = 0;
    size_t spaces = 0;
    const char *next = rest_of(side);
    for (; is_blank(*next); next++) {
        if (*next == '\t')
            tabs++;
        else
            spaces++;
    }
    if (tabs)
        hutch__buf_printf(out, "%zu tab%s%s", tabs, tabs == 1 ? "" : "s", spaces ? " and " : "");
    if (spaces)
        hutch__buf_printf(out, "%zu space%s", spaces, spaces == 1 ? "" : "s");
    if (!tabs && !spaces)
        hutch__buf_printf(out, "no white space");
    else if (*next == '\n')
        hutch__buf_printf(out, " at the end of the line");
}

/* Names a character that is not plain ASCII by its code point, since it may look like another. */
static void describe_character(struct hutch__buf *out, const char *character)
{
    size_t length = 1;
    while ((unsigned char)*character >= 0xc2 && length < 4 &&
           hutch__text_is_continuation(character[length]))
        length++;
    hutch__buf_printf(out, "\"");
    unsigned flags = hutch__content_show(out, character, length);
    uint32_t code_point = (unsigned char)*character;
    if (length > 1)
        code_point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | ((unsigned char)character[i] & 0x3fU);
    if (flags & HUTCH_SHOWN_NOT_UTF8)
        hutch__buf_printf(out, "\" (a byte that is not UTF-8)");
    else
        hutch__buf_printf(out, "\" (U+%04X)", code_point);
}

static void describe_text(struct hutch__buf *out, struct side side)
{
    const char *rest = rest_of(side);
    if (side.offset == side.text->length) {
        hutch__buf_printf(out, "the end of the file");
    } else if (*rest == '\n') {
        hutch__buf_printf(out, "a line end");
    } else if (!is_plain(*rest)) {
        describe_character(out, rest);
    } else {
        size_t length = HUTCH_MIN(strcspn(rest, "\n"), QUOTED_BYTES_MAX);
        hutch__buf_printf(out, "\"");
        hutch__content_show(out, rest, length - hutch__text_incomplete_length(rest, length));
        hutch__buf_printf(out, "\"");
    }
}

static char byte_before(struct side side)
{
    if (!side.offset)
        return '\0';
    return side.text->data[side.offset - 1];
}

static void back_over_blanks(struct side *side)
{
    while (is_blank(byte_before(*side)))
        side->offset--;
}

/* Moves both sides to the first difference. Returns whether that is one of spaces and tabs. */
static bool find_difference(struct side *file, struct side *old)
{
    while (old->offset && file->offset && byte_before(*old) == byte_before(*file)) {
        old->offset--;
        file->offset--;
    }
    bool is_in_blanks;
    if (old->offset) {
        /* The white space at the start of old_string differs. */
        is_in_blanks = is_blank(byte_before(*old)) || is_blank(byte_before(*file));
        if (!is_in_blanks) {
            old->offset--;
            file->offset -= file->offset ? 1 : 0;
        }
    } else {
        while (old->offset < old->text->length && file->offset < file->text->length &&
               *rest_of(*old) == *rest_of(*file)) {
            old->offset++;
            file->offset++;
        }
        is_in_blanks = (is_blank(*rest_of(*old)) && is_plain(*rest_of(*file))) ||
                       (is_blank(*rest_of(*file)) && is_plain(*rest_of(*old)));
    }
    return is_in_blanks;
}

/* Moves both sides back to the start of the character or the word in which they differ. */
static void back_to_word(struct side *file, struct side *old)
{
    while (old->offset && hutch__text_is_continuation(*rest_of(*old)))
        old->offset--;
    while (file->offset && hutch__text_is_continuation(*rest_of(*file)) &&
           (unsigned char)byte_before(*file) >= 0x80)
        file->offset--;
    if (!is_plain(*rest_of(*old)) || !is_plain(*rest_of(*file)))
        return;
    for (int i = 0; i < QUOTED_BYTES_MAX / 2; i++) {
        char byte = byte_before(*old);
        if (!byte || byte != byte_before(*file) || !strchr(HUTCH_ALPHANUMERIC "_", byte))
            break;
        old->offset--;
        file->offset--;
    }
}

void hutch__difference_describe(struct hutch__buf *out, const struct hutch__buf *file,
                                size_t file_offset, const struct hutch__buf *old, size_t old_offset)
{
    struct side in_file = { file, file_offset };
    struct side in_old = { old, old_offset };
    void (*describe)(struct hutch__buf *, struct side) = describe_text;
    if (find_difference(&in_file, &in_old)) {
        describe = describe_blanks;
        back_over_blanks(&in_file);
        back_over_blanks(&in_old);
    } else {
        back_to_word(&in_file, &in_old);
    }
    hutch__buf_printf(out, "line %zu has ", hutch__line_number_at(file, in_file.offset));
    describe(out, in_file);
    hutch__buf_printf(out, " where old_string has ");
    describe(out, in_old);
}
