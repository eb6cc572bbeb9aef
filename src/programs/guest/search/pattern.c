/* Reads the structure of a pattern: alternatives, groups, quantifiers and anchors. In one pass it
 * writes the POSIX form, and collects the needles that every match must contain. */
#include "programs/guest/search/pattern.h"

#include <ctype.h>
#include <string.h>
#include <sys/resource.h>

#include "programs/guest/core/proc.h"
#include "programs/guest/search/syntax.h"

enum {
    GROUP_DEPTH_MAX = 40,
    /* regcomp() refuses a greater count. */
    POSIX_COUNT_MAX = 255,
    /* regcomp() copies what a count repeats, and its memory can grow with the square of that. */
    REPEATED_SIZE_MAX = 1000,
    PATTERN_SIZE_MAX = 10000,
    COMPILE_BYTES_MAX = 24 << 20,
    UNBOUNDED = 1000000,
};

/* What is known of a part of the pattern. */
struct part {
    struct prefilter prefilter;
    size_t size;                  /* This counts its characters, with repetitions written out. */
    size_t min_length;            /* A match has at least this many characters. */
    bool is_empty_only_at_anchor; /* An empty match depends on an anchor, such as ^ or \b. */
};

struct quantifier {
    size_t min;
    size_t max;
};

/* Of several ways to match nothing, musl tries only the first. That loses matches if the first way
 * depends on an anchor, so such a pattern is refused. */
static const char anchor_may_be_skipped[] =
    "an anchor such as ^ or \\b is optional, or one of several alternatives that can be empty; "
    "leave it out, or search for each alternative by itself";

static size_t read_count(const char **text)
{
    char *end;
    size_t count = strtoul(*text, &end, 10);
    *text = end;
    return HUTCH_MIN(count, UNBOUNDED - 1);
}

/* A brace that does not begin a count, as in "interface{}", stands for itself. */
static bool accept_counts(struct parser *parser, struct quantifier *quantifier)
{
    const char *text = parser->next;
    if (*text++ != '{')
        return false;
    bool has_min = isdigit((unsigned char)*text);
    size_t min = has_min ? read_count(&text) : 0;
    size_t max = min;
    if (*text == ',') {
        text++;
        max = isdigit((unsigned char)*text) ? read_count(&text) : UNBOUNDED;
    }
    if (*text != '}' || (!has_min && text[-1] == '{') || (!has_min && max == UNBOUNDED))
        return false;
    parser->next = text + 1;
    *quantifier = (struct quantifier){ .min = min, .max = max };
    return true;
}

static bool accept_quantifier(struct parser *parser, struct quantifier *quantifier)
{
    if (parser->is_literal)
        return false;
    if (parser_accept(parser, "*"))
        *quantifier = (struct quantifier){ .min = 0, .max = UNBOUNDED };
    else if (parser_accept(parser, "+"))
        *quantifier = (struct quantifier){ .min = 1, .max = UNBOUNDED };
    else if (parser_accept(parser, "?"))
        *quantifier = (struct quantifier){ .min = 0, .max = 1 };
    else if (!accept_counts(parser, quantifier))
        return false;
    /* A lazy quantifier changes where a match ends, but not whether or where it begins. */
    parser_accept(parser, "?");
    return true;
}

/* Applies the quantifier to the translation from `start` on. A count above `count_max` is spread
 * over several copies. */
static void write_quantifier(struct hutch__buf *posix, size_t start, struct quantifier quantifier,
                             size_t count_max)
{
    size_t length = posix->length - start;
    bool is_bounded = quantifier.max != UNBOUNDED;
    while ((is_bounded ? quantifier.max : quantifier.min) > count_max) {
        size_t min = HUTCH_MIN(quantifier.min, count_max);
        hutch__buf_printf(posix, "{%zu,%zu}", min, count_max);
        quantifier.min -= min;
        quantifier.max -= count_max;
        char *room = hutch__buf_reserve(posix, length);
        if (!room)
            return;
        memcpy(room, posix->data + start, length);
        hutch__buf_commit(posix, length);
    }
    if (is_bounded)
        hutch__buf_printf(posix, "{%zu,%zu}", quantifier.min, quantifier.max);
    else
        hutch__buf_printf(posix, "{%zu,}", quantifier.min);
}

/* Reads the atom's quantifier, if it has one, and updates what is known of the atom. */
static bool parse_quantifier(struct parser *parser, struct part *atom,
                             struct quantifier *quantifier)
{
    *quantifier = (struct quantifier){ .min = 1, .max = 1 };
    if (!accept_quantifier(parser, quantifier))
        return true;
    if (quantifier->max < quantifier->min)
        return parser_refuse(parser, "in {min,max}, the first number is the greater one");
    bool has_optional_copy =
        quantifier->min == 0 || (quantifier->min < quantifier->max && quantifier->max != UNBOUNDED);
    if (has_optional_copy && atom->is_empty_only_at_anchor)
        return parser_refuse(parser, anchor_may_be_skipped);
    size_t copies = quantifier->max == UNBOUNDED ? quantifier->min : quantifier->max;
    if (copies > 1) {
        atom->size = copies * (atom->size ? atom->size : 1);
        if (atom->size > REPEATED_SIZE_MAX)
            return parser_refuse(parser, "a count repeats over 1,000 characters; use * or +");
    }
    atom->min_length *= quantifier->min;
    if (quantifier->min == 0)
        atom->prefilter.count = 0;
    return true;
}

static bool accept_anchor(struct parser *parser)
{
    static const struct {
        const char *written;
        const char *posix;
    } anchors[] = {
        { "^", "^" },   { "$", "$" },     { "\\A", "^" },   { "\\z", "$" },
        { "\\Z", "$" }, { "\\b", "\\b" }, { "\\<", "\\<" }, { "\\>", "\\>" },
    };
    for (size_t i = 0; !parser->is_literal && i < HUTCH_COUNT(anchors); i++) {
        if (parser_accept(parser, anchors[i].written)) {
            hutch__buf_printf(parser->posix, "%s", anchors[i].posix);
            return true;
        }
    }
    return false;
}

/* Skips what may follow the opening parenthesis of a group. No group captures anything. */
static bool skip_group_kind(struct parser *parser)
{
    if (!parser_accept(parser, "?") || parser_accept(parser, ":"))
        return true;
    if (parser_accept(parser, "=") || parser_accept(parser, "!") || parser_accept(parser, "<=") ||
        parser_accept(parser, "<!"))
        return parser_refuse(parser, "lookahead and lookbehind are not supported; match the text "
                                     "itself, or use a set such as [^x]");
    if ((parser_accept(parser, "P<") || parser_accept(parser, "<")) && strchr(parser->next, '>')) {
        parser->next = strchr(parser->next, '>') + 1;
        return true;
    }
    return parser_refuse(parser, "it has a (? that is not supported; the only flag is (?i), at the "
                                 "very start");
}

static bool parse_alternatives(struct parser *parser, struct part *part, size_t depth);

/* NOLINTNEXTLINE(misc-no-recursion): the depth is checked */
static bool parse_group(struct parser *parser, struct part *group, size_t depth)
{
    if (depth == GROUP_DEPTH_MAX)
        return parser_refuse(parser, "its groups are nested over 40 deep");
    hutch__buf_printf(parser->posix, "(");
    if (!skip_group_kind(parser) || !parse_alternatives(parser, group, depth + 1))
        return false;
    hutch__buf_printf(parser->posix, ")");
    return parser_accept(parser, ")") ||
           parser_refuse(parser, "a ( is not closed; write \\( to match one");
}

/* `run` holds the bytes that a match has just before the current place. */
static void end_run(struct part *sequence, struct needle *run)
{
    prefilter_require_needle(&sequence->prefilter, run);
    run->length = 0;
}

static void extend_run(struct part *sequence, struct needle *run, const struct needle *bytes)
{
    if (run->length + bytes->length > NEEDLE_LENGTH_MAX)
        end_run(sequence, run);
    for (size_t i = 0; i < bytes->length; i++)
        run->bytes[run->length++] = bytes->bytes[i];
}

static void add_to_run(struct part *sequence, struct needle *run,
                       const struct character_bytes *character, struct quantifier quantifier)
{
    size_t known_count = character->is_whole ? quantifier.min : HUTCH_MIN(quantifier.min, 1);
    for (size_t i = 0; i < known_count; i++)
        extend_run(sequence, run, &character->start);
    if (character->is_whole && quantifier.min == quantifier.max)
        return;
    end_run(sequence, run);
    /* However often the character is repeated, one of it comes just before what follows. */
    if (character->is_whole && quantifier.min > 0)
        extend_run(sequence, run, &character->start);
}

/* NOLINTNEXTLINE(misc-no-recursion): parse_group() checks the depth */
static bool parse_term(struct parser *parser, struct part *sequence, struct needle *run,
                       size_t depth)
{
    if (accept_anchor(parser)) {
        sequence->is_empty_only_at_anchor = sequence->min_length == 0;
        return true;
    }
    if (!parser->is_literal && strchr("*+?", *parser->next))
        return parser_refuse(parser,
                             "a *, + or ? has nothing to repeat; write .* for any text, put "
                             "a backslash before it to match it, or give a glob for names");
    size_t start = parser->posix->length;
    struct part atom = { .size = 1, .min_length = 1 };
    struct character_bytes character = { 0 };
    bool is_group = !parser->is_literal && parser_accept(parser, "(");
    if (is_group ? !parse_group(parser, &atom, depth) : !parse_character(parser, &character))
        return false;
    struct quantifier quantifier;
    if (!parse_quantifier(parser, &atom, &quantifier))
        return false;
    /* musl matches wrongly if a count lies within another count, or within two repeated groups. */
    size_t count_max = is_group || depth >= 2 ? 1 : POSIX_COUNT_MAX;
    if (quantifier.min != 1 || quantifier.max != 1)
        write_quantifier(parser->posix, start, quantifier, count_max);
    add_to_run(sequence, run, &character, quantifier);
    prefilter_intersect(&sequence->prefilter, &atom.prefilter);
    sequence->size += atom.size;
    sequence->min_length += atom.min_length;
    sequence->is_empty_only_at_anchor =
        sequence->min_length == 0 &&
        (sequence->is_empty_only_at_anchor || atom.is_empty_only_at_anchor);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): parse_group() checks the depth */
static bool parse_sequence(struct parser *parser, struct part *sequence, size_t depth)
{
    *sequence = (struct part){ 0 };
    struct needle run = { 0 };
    while (*parser->next && (parser->is_literal || !strchr("|)", *parser->next)))
        if (!parse_term(parser, sequence, &run, depth))
            return false;
    end_run(sequence, &run);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): parse_group() checks the depth */
static bool parse_alternatives(struct parser *parser, struct part *part, size_t depth)
{
    if (!parse_sequence(parser, part, depth))
        return false;
    while (parser_accept(parser, "|")) {
        hutch__buf_printf(parser->posix, "|");
        struct part other;
        if (!parse_sequence(parser, &other, depth))
            return false;
        if (other.min_length == 0 && part->is_empty_only_at_anchor)
            return parser_refuse(parser, anchor_may_be_skipped);
        if (other.min_length < part->min_length) {
            part->min_length = other.min_length;
            part->is_empty_only_at_anchor = other.is_empty_only_at_anchor;
        }
        prefilter_unite(&part->prefilter, &other.prefilter);
        part->size += other.size;
    }
    return true;
}

/* Of the flags, m and s change nothing within a single line, and u is always on. */
static void read_leading_flags(struct parser *parser)
{
    if (parser->is_literal || strncmp(parser->next, "(?", 2) != 0)
        return;
    const char *flags = parser->next + 2;
    size_t length = strspn(flags, "imsu");
    if (length == 0 || flags[length] != ')')
        return;
    if (memchr(flags, 'i', length))
        parser->ignores_case = true;
    parser->next = flags + length + 1;
}

static bool parse_pattern(struct parser *parser, struct part *whole)
{
    read_leading_flags(parser);
    if (!parse_alternatives(parser, whole, 0))
        return false;
    if (*parser->next)
        return parser_refuse(parser, "a ) closes no group; write \\) to match one");
    return whole->size <= PATTERN_SIZE_MAX ||
           parser_refuse(parser, "its counts repeat over 10,000 characters; use * or +");
}

/* A short pattern such as (a|b){0,900} takes regcomp() a gigabyte, for which the kernel would kill
 * some other process of the sandbox. Under this limit, regcomp() fails instead. */
static int compile_with_limited_memory(regex_t *regex, const char *posix, int options)
{
    char status[4096];
    proc_read_file(getpid(), "status", status, sizeof(status));
    const char *in_use = strstr(status, "\nVmData:");
    rlim_t in_use_bytes = in_use ? strtoull(in_use + strlen("\nVmData:"), NULL, 10) << 10 : 0;
    struct rlimit usual;
    getrlimit(RLIMIT_DATA, &usual);
    struct rlimit lower = { HUTCH_MIN(in_use_bytes + COMPILE_BYTES_MAX, usual.rlim_cur),
                            usual.rlim_max };
    setrlimit(RLIMIT_DATA, &lower);
    int result = regcomp(regex, posix, options);
    setrlimit(RLIMIT_DATA, &usual);
    return result;
}

bool pattern_compile(struct pattern *pattern, const char *source, uint64_t flags,
                     struct hutch__archive_error *error)
{
    HUTCH_AUTO_BUF struct hutch__buf posix = { 0 };
    struct parser parser = { .next = source,
                             .is_literal = flags & HUTCH_SEARCH_LITERAL,
                             .ignores_case = flags & HUTCH_SEARCH_IGNORE_CASE,
                             .posix = &posix };
    struct part whole;
    if (parse_pattern(&parser, &whole)) {
        int options = REG_EXTENDED | (parser.ignores_case ? REG_ICASE : 0);
        int result = posix.failed ? REG_ESPACE
                                  : compile_with_limited_memory(&pattern->regex,
                                                                hutch__buf_text(&posix), options);
        pattern->prefilter = whole.prefilter;
        pattern->min_length = whole.min_length;
        pattern->mentions_carriage_return = parser.mentions_carriage_return;
        if (result == 0)
            return true;
        parser.refusal =
            result == REG_ECTYPE
                ? "it names an unknown class within [: :]"
                : "it is too complex; use * or + for a large count, or search for a part of it";
    }
    hutch__archive_fail(error, HUTCH_FAILURE_INVALID, "cannot use the pattern: %s", parser.refusal);
    error->reason = HUTCH_REASON_BAD_PARAMETER_VALUE;
    return false;
}
