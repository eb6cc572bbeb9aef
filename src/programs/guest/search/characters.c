/* Translates the parts of a pattern that match one character. POSIX has no escapes within brackets,
 * so a set is first collected, and then written anew. */
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "programs/guest/search/pattern.h"
#include "programs/guest/search/syntax.h"

enum { ASCII_COUNT = 128 };

static const char single_lines[] =
    "a pattern is matched against single lines, so it cannot have a newline; search for one line, "
    "and ask for lines of context";

struct character_set {
    bool ascii[ASCII_COUNT];
    /* This holds the ranges beyond ASCII and the named classes, as POSIX writes them. */
    struct hutch__buf others;
    /* POSIX cannot put \D, \S or \W within brackets, so each becomes an alternative in here. */
    struct hutch__buf alternatives;
    bool has_named_class;
    bool is_negated;
};

static void character_set_clear(struct character_set *set)
{
    hutch__buf_clear(&set->others);
    hutch__buf_clear(&set->alternatives);
}

bool parser_accept(struct parser *parser, const char *text)
{
    if (strncmp(parser->next, text, strlen(text)) != 0)
        return false;
    parser->next += strlen(text);
    return true;
}

/* Returns the number of bytes, or 0 if there is no such character. */
static size_t encode(char bytes[MB_LEN_MAX], wchar_t character)
{
    int length = wctomb(bytes, character);
    return length < 0 ? 0 : (size_t)length;
}

static void append_character(struct hutch__buf *out, wchar_t character)
{
    char bytes[MB_LEN_MAX];
    hutch__buf_append(out, bytes, encode(bytes, character));
}

/* Reads `digit_count` hexadecimal digits, or up to six in braces. */
static bool read_code_point(struct parser *parser, size_t digit_count, wchar_t *character)
{
    bool has_braces = parser_accept(parser, "{");
    size_t found = strspn(parser->next, "0123456789abcdefABCDEF");
    if (has_braces)
        digit_count = found;
    char digits[7] = "";
    if (digit_count <= found && digit_count < sizeof(digits)) {
        memcpy(digits, parser->next, digit_count);
        parser->next += digit_count;
    }
    *character = (wchar_t)strtol(digits, NULL, 16);
    char bytes[MB_LEN_MAX];
    if (!*digits || (has_braces && !parser_accept(parser, "}")) || !encode(bytes, *character))
        return parser_refuse(parser, "a character's code is wrong; write it as \\x1b or \\x{20ac}");
    return true;
}

static bool read_plain_character(struct parser *parser, wchar_t *character)
{
    int length = mbtowc(character, parser->next, MB_LEN_MAX);
    if (length < 0)
        return parser_refuse(parser, "it is not UTF-8");
    if (length == 0)
        return parser_refuse(parser, "it ends in a backslash; write \\\\ to match one");
    parser->next += length;
    return true;
}

/* Reads a character, which may be written as an escape. */
static bool read_character(struct parser *parser, wchar_t *character)
{
    static const char letters[] = "aefnrtv";
    static const char controls[] = "\a\033\f\n\r\t\v";
    if (parser->is_literal || !parser_accept(parser, "\\"))
        return read_plain_character(parser, character);
    char letter = *parser->next;
    if (!isalnum((unsigned char)letter))
        return read_plain_character(parser, character);
    parser->next++;
    const char *control = strchr(letters, letter);
    if (control) {
        *character = (unsigned char)controls[control - letters];
        return true;
    }
    if (letter == 'x' || letter == 'u')
        return read_code_point(parser, letter == 'x' ? 2 : 4, character);
    if (isdigit((unsigned char)letter))
        return parser_refuse(parser, "backreferences and octal codes are not supported");
    if (letter == 'p' || letter == 'P')
        return parser_refuse(parser, "\\p is not supported; use \\w, [[:upper:]] or a range");
    return parser_refuse(parser, "it has an escape that is not supported; the classes are \\d, \\s "
                                 "and \\w, \\b is a word's edge, and \\\\ is a backslash");
}

static void add_range(struct character_set *set, wchar_t first, wchar_t last)
{
    for (; first <= last && first < ASCII_COUNT; first++)
        set->ascii[first] = true;
    if (first > last)
        return;
    append_character(&set->others, first);
    if (first < last) {
        hutch__buf_printf(&set->others, "-");
        append_character(&set->others, last);
    }
}

static void add_named_class(struct character_set *set, const char *name, size_t length)
{
    hutch__buf_append(&set->others, name, length);
    set->has_named_class = true;
}

/* Adds a class such as \d to the set, if one comes next. */
static bool accept_class_escape(struct parser *parser, struct character_set *set)
{
    if (parser_accept(parser, "\\d"))
        add_range(set, '0', '9');
    else if (parser_accept(parser, "\\s"))
        add_named_class(set, "[:space:]", strlen("[:space:]"));
    else if (parser_accept(parser, "\\w"))
        add_named_class(set, "[:alnum:]_", strlen("[:alnum:]_"));
    else if (parser_accept(parser, "\\D"))
        hutch__buf_printf(&set->alternatives, "|[^0-9]");
    else if (parser_accept(parser, "\\S"))
        hutch__buf_printf(&set->alternatives, "|[^[:space:]]");
    else if (parser_accept(parser, "\\W"))
        hutch__buf_printf(&set->alternatives, "|[^[:alnum:]_]");
    else
        return false;
    return true;
}

/* Adds a class such as [:alpha:] to the set, if one comes next. regcomp() checks its name. */
static bool accept_posix_class(struct parser *parser, struct character_set *set)
{
    const char *start = parser->next;
    if (parser_accept(parser, "[:ascii:]")) {
        add_range(set, 0, ASCII_COUNT - 1);
        return true;
    }
    if (!parser_accept(parser, "[:"))
        return false;
    parser->next += strspn(parser->next, "abcdefghijklmnopqrstuvwxyz");
    if (!parser_accept(parser, ":]")) {
        parser->next = start;
        return false;
    }
    add_named_class(set, start, (size_t)(parser->next - start));
    return true;
}

static bool read_bracket_member(struct parser *parser, struct character_set *set)
{
    if (!*parser->next)
        return parser_refuse(parser, "a [ is not closed; write \\[ to match one");
    if (accept_class_escape(parser, set) || accept_posix_class(parser, set))
        return true;
    wchar_t first;
    if (!read_character(parser, &first))
        return false;
    wchar_t last = first;
    const char *rest = parser->next;
    if (rest[0] == '-' && rest[1] && rest[1] != ']') {
        parser->next++;
        /* A class cannot end a range, so the hyphen before it stands for itself. */
        if (accept_class_escape(parser, set))
            set->ascii['-'] = true;
        else if (!read_character(parser, &last))
            return false;
    }
    if (last < first)
        return parser_refuse(parser, "a range in brackets runs backwards; write \\- for a hyphen");
    if (last == '\r' && !set->is_negated)
        parser->mentions_carriage_return = true;
    add_range(set, first, last);
    return true;
}

static bool read_brackets(struct parser *parser, struct character_set *set)
{
    set->is_negated = parser_accept(parser, "^");
    /* A ] that comes first is a member. */
    do {
        if (!read_bracket_member(parser, set))
            return false;
    } while (!parser_accept(parser, "]"));
    if (set->is_negated && set->alternatives.length)
        return parser_refuse(parser, "\\D, \\S and \\W are not supported within [^...]; list the "
                                     "characters that should match");
    return true;
}

/* POSIX takes these characters for themselves only in certain places within brackets. */
static bool needs_special_place(int character)
{
    return character == ']' || character == '-' || character == '[';
}

static void write_brackets(struct hutch__buf *out, const struct character_set *set)
{
    /* No line has a newline. Here it keeps the set from being empty, and a ^ from coming first. */
    hutch__buf_printf(out, "[%s%s\n", set->is_negated ? "^" : "", set->ascii[']'] ? "]" : "");
    for (int first = 1; first < ASCII_COUNT; first++) {
        if (!set->ascii[first] || needs_special_place(first))
            continue;
        int last = first;
        while (last + 1 < ASCII_COUNT && set->ascii[last + 1] && !needs_special_place(last + 1))
            last++;
        hutch__buf_printf(out, "%c-%c", first, last);
        first = last;
    }
    hutch__buf_printf(out, "%s%s%s]", hutch__buf_text(&set->others), set->ascii['['] ? "[" : "",
                      set->ascii['-'] ? "-" : "");
}

static void write_set(struct hutch__buf *out, const struct character_set *set)
{
    if (set->others.failed || set->alternatives.failed)
        out->failed = true;
    if (!set->alternatives.length) {
        write_brackets(out, set);
        return;
    }
    hutch__buf_printf(out, "(");
    write_brackets(out, set);
    hutch__buf_printf(out, "%s)", hutch__buf_text(&set->alternatives));
}

static void widen_range(struct byte_range *range, uint8_t byte)
{
    byte |= range->fold;
    if (byte < range->low)
        range->low = byte;
    if (byte > range->high)
        range->high = byte;
}

static struct character_bytes describe_set(const struct parser *parser,
                                           const struct character_set *set)
{
    struct character_bytes bytes = { 0 };
    if (set->has_named_class || set->alternatives.length)
        return bytes;
    struct byte_range range = { .fold = parser->ignores_case ? LOWER_CASE_BIT : 0,
                                .low = UINT8_MAX };
    for (int character = 1; character < ASCII_COUNT; character++)
        if (set->ascii[character] != set->is_negated)
            widen_range(&range, (uint8_t)character);
    bool matches_ascii = range.low <= range.high;
    if (!set->is_negated && !set->others.length) {
        if (matches_ascii && !set->ascii[NUL_STAND_IN])
            bytes = (struct character_bytes){ .start = { .bytes = { range }, .length = 1 },
                                              .is_whole = true };
    } else if (!matches_ascii && !parser->ignores_case) {
        bytes.start.bytes[0] = (struct byte_range){ .low = ASCII_COUNT, .high = UINT8_MAX };
        bytes.start.length = 1;
    }
    return bytes;
}

static struct character_bytes describe_character(const struct parser *parser, wchar_t character)
{
    /* These two also match bytes that the file has in their place. */
    if (character == NUL_STAND_IN || character == REPLACEMENT_CHARACTER)
        return (struct character_bytes){ 0 };
    char encoded[MB_LEN_MAX];
    struct needle needle = { .length = (uint8_t)encode(encoded, character) };
    bool folds = parser->ignores_case && character < ASCII_COUNT && isalpha((int)character);
    for (size_t i = 0; i < needle.length; i++) {
        needle.bytes[i] =
            (struct byte_range){ .fold = folds ? LOWER_CASE_BIT : 0, .low = UINT8_MAX };
        widen_range(&needle.bytes[i], (uint8_t)encoded[i]);
    }
    const wint_t cases[] = { towlower((wint_t)character), towupper((wint_t)character) };
    for (size_t c = 0; parser->ignores_case && c < HUTCH_COUNT(cases); c++) {
        if (encode(encoded, (wchar_t)cases[c]) != needle.length)
            return (struct character_bytes){ 0 };
        for (size_t i = 0; i < needle.length; i++)
            widen_range(&needle.bytes[i], (uint8_t)encoded[i]);
    }
    return (struct character_bytes){ .start = needle, .is_whole = true };
}

static bool parse_single_character(struct parser *parser, struct character_bytes *bytes)
{
    wchar_t character;
    if (!read_character(parser, &character))
        return false;
    if (character == '\n')
        return parser_refuse(parser, single_lines);
    if (character == '\0')
        return parser_refuse(parser, "it has a NUL, but binary files are not searched");
    if (character == '\r')
        parser->mentions_carriage_return = true;
    if (character < ASCII_COUNT && strchr("\\.[(){*+?|^$", (int)character))
        hutch__buf_printf(parser->posix, "\\");
    append_character(parser->posix, character);
    *bytes = describe_character(parser, character);
    return true;
}

bool parse_character(struct parser *parser, struct character_bytes *bytes)
{
    *bytes = (struct character_bytes){ 0 };
    if (parser->is_literal)
        return parse_single_character(parser, bytes);
    if (parser_accept(parser, ".")) {
        hutch__buf_printf(parser->posix, ".");
        return true;
    }
    /* Patterns for text of several lines use these to cross a line's end. */
    if (parser_accept(parser, "[\\n]") || parser_accept(parser, "[\\r\\n]"))
        return parser_refuse(parser, single_lines);
    HUTCH_CLEANUP(character_set_clear) struct character_set set = { 0 };
    if (parser_accept(parser, "[")) {
        if (!read_brackets(parser, &set))
            return false;
    } else if (!accept_class_escape(parser, &set)) {
        return parse_single_character(parser, bytes);
    }
    write_set(parser->posix, &set);
    *bytes = describe_set(parser, &set);
    return true;
}
