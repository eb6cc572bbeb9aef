#include "engine/dockerfile.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/digest.h"
#include "base/text.h"
#include "engine/dockerfile_words.h"

#define BLANKS HUTCH_DOCKERFILE_BLANKS

struct parser {
    const struct hutch__dockerfile_settings *settings;
    struct hutch__dockerfile *out; /* its `images` has every source until the end */
    const char *rest;              /* the lines that have not been read; each ends with LF */
    size_t lines_read;
    char escape;
    json_t *variables;   /* those that FROM can use */
    json_t *stage_names; /* maps each name, in lower case, to its stage's index */
    size_t stage_count;
    bool has_unknown_variable;
    /* The current instruction, joined into one line, and the number of its first line. */
    struct hutch__buf instruction;
    size_t line;
};

static void parser_clear(struct parser *parser)
{
    json_decref(parser->variables);
    json_decref(parser->stage_names);
    hutch__buf_clear(&parser->instruction);
}

static void source_clear(struct hutch__dockerfile_source *source)
{
    free(source->reference);
    free(source->platform);
}

void hutch__dockerfile_clear(struct hutch__dockerfile *dockerfile)
{
    for (size_t i = 0; i < dockerfile->images.count; i++)
        source_clear(&dockerfile->images.items[i]);
    free(dockerfile->images.items);
    hutch__buf_clear(&dockerfile->text);
    *dockerfile = (struct hutch__dockerfile){ 0 };
}

/* ---- Lines ---- */

static void normalize_lines(const char *bytes, size_t length, struct hutch__buf *out)
{
    const char *end = bytes + length;
    if (length >= strlen(HUTCH_BOM) && memcmp(bytes, HUTCH_BOM, strlen(HUTCH_BOM)) == 0)
        bytes += strlen(HUTCH_BOM);
    while (bytes < end) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t line_length = (size_t)((newline ? newline : end) - bytes);
        if (line_length && bytes[line_length - 1] == '\r')
            line_length--;
        hutch__buf_append(out, bytes, line_length);
        hutch__buf_append(out, "\n", 1);
        bytes = newline ? newline + 1 : end;
    }
}

/* Parser directives are the comments of the form "# NAME=VALUE" with which a file begins. */
static char find_escape(const char *text)
{
    for (; text[strspn(text, BLANKS)] == '#'; text = strchr(text, '\n') + 1) {
        const char *name = text + strspn(text, BLANKS "#");
        size_t length = strspn(name, HUTCH_ALPHANUMERIC);
        const char *value = name + length + strspn(name + length, BLANKS);
        if (*value != '=')
            break;
        if (length == strlen("escape") && strncasecmp(name, "escape", length) == 0)
            return value[1 + strspn(value + 1, BLANKS)] == '`' ? '`' : '\\';
    }
    return '\\';
}

static struct hutch__dockerfile_word read_line(struct parser *parser)
{
    struct hutch__dockerfile_word line = { parser->rest, strcspn(parser->rest, "\n") };
    parser->rest += line.length + 1;
    parser->lines_read++;
    return line;
}

/* Reads a line and those that continue it. A comment or a blank line gives an empty instruction. */
static void read_instruction(struct parser *parser)
{
    hutch__buf_consume(&parser->instruction, parser->instruction.length);
    parser->line = parser->lines_read + 1;
    bool continues = false;
    do {
        struct hutch__dockerfile_word line = read_line(parser);
        if (strchr("#\n", line.text[strspn(line.text, BLANKS)]))
            continue;
        size_t length = line.length;
        while (strchr(BLANKS, line.text[length - 1]))
            length--;
        continues = line.text[length - 1] == parser->escape;
        hutch__buf_append(&parser->instruction, line.text, continues ? length - 1 : line.length);
    } while (continues && *parser->rest);
}

/* ---- Sources ---- */

static bool is_keyword(struct hutch__dockerfile_word word, const char *keyword)
{
    return word.length == strlen(keyword) && strncasecmp(word.text, keyword, word.length) == 0;
}

/* If the word starts with `prefix`, this removes that from it. */
static bool take_prefix(struct hutch__dockerfile_word *word, const char *prefix)
{
    size_t length = strlen(prefix);
    if (word->length < length || memcmp(word->text, prefix, length) != 0)
        return false;
    word->text += length;
    word->length -= length;
    return true;
}

/* *out is NULL if the word's value cannot be known. */
static int expand(const struct parser *parser, struct hutch__dockerfile_word word, char **out,
                  hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf value = { 0 };
    if ((parser->has_unknown_variable && memchr(word.text, '$', word.length)) ||
        !hutch__dockerfile_expand(word, parser->escape, parser->variables, &value))
        return 0;
    *out = value.failed ? NULL : strdup(hutch__buf_text(&value));
    return *out ? 0 : hutch__fail_memory(err);
}

static char *in_lower_case(const char *text, size_t length)
{
    char *lower = strndup(text, length);
    for (char *next = lower; next && *next; next++)
        if (*next >= 'A' && *next <= 'Z')
            *next += 'a' - 'A';
    return lower;
}

/* *out is NULL if no stage so far has that name. */
static int find_stage(const struct parser *parser, const char *name, const json_t **out,
                      hutch_error **err)
{
    HUTCH_AUTO_FREE char *key = in_lower_case(name, strlen(name));
    if (!key)
        return hutch__fail_memory(err);
    *out = json_object_get(parser->stage_names, key);
    return 0;
}

/* `platform` is empty if there is none. The offsets count from the instruction's start for now. */
static int add_source(struct parser *parser, struct hutch__dockerfile_word reference,
                      struct hutch__dockerfile_word platform, hutch_error **err)
{
    if (!HUTCH_MAKE_ROOM(&parser->out->images))
        return hutch__fail_memory(err);
    size_t start = (size_t)(reference.text - parser->instruction.data);
    struct hutch__dockerfile_source *source =
        &parser->out->images.items[parser->out->images.count++];
    *source = (struct hutch__dockerfile_source){ .line = parser->line,
                                                 .start = start,
                                                 .end = start + reference.length,
                                                 .stage = parser->stage_count - 1 };
    if (platform.length)
        HUTCH_TRY(expand(parser, platform, &source->platform, err));
    HUTCH_TRY(expand(parser, reference, &source->reference, err));
    if (!source->reference)
        return 0;
    const json_t *stage;
    HUTCH_TRY(find_stage(parser, source->reference, &stage, err));
    source->is_stage =
        stage || hutch__text_consists_of(source->reference, HUTCH_DIGITS, 1, SIZE_MAX);
    source->source_stage =
        stage ? (size_t)json_integer_value(stage) : strtoul(source->reference, NULL, 10);
    return 0;
}

static int read_from(struct parser *parser, const char *rest, hutch_error **err)
{
    struct hutch__dockerfile_word platform = { 0 };
    struct hutch__dockerfile_word word = hutch__dockerfile_next_word(&rest, parser->escape);
    for (; take_prefix(&word, "--"); word = hutch__dockerfile_next_word(&rest, parser->escape))
        if (take_prefix(&word, "platform="))
            platform = word;
    parser->stage_count++;
    HUTCH_TRY(add_source(parser, word, platform, err));
    if (!is_keyword(hutch__dockerfile_next_word(&rest, parser->escape), "AS"))
        return 0;
    word = hutch__dockerfile_next_word(&rest, parser->escape);
    HUTCH_AUTO_FREE char *name = in_lower_case(word.text, word.length);
    if (json_object_set_new_nocheck(parser->stage_names, name,
                                    json_integer((json_int_t)parser->stage_count - 1)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* Docker expands no variable here, so a word that has one is left to the builder. */
static int add_source_of_flag(struct parser *parser, struct hutch__dockerfile_word reference,
                              hutch_error **err)
{
    if (!parser->stage_count || !reference.length || memchr(reference.text, '$', reference.length))
        return 0;
    return add_source(parser, reference, (struct hutch__dockerfile_word){ 0 }, err);
}

static int read_mount(struct parser *parser, struct hutch__dockerfile_word fields,
                      hutch_error **err)
{
    const char *end = fields.text + fields.length;
    for (const char *next = fields.text; next < end;) {
        size_t length = HUTCH_MIN(strcspn(next, ",\"'"), (size_t)(end - next));
        struct hutch__dockerfile_word field = { next, length };
        if (take_prefix(&field, "from="))
            HUTCH_TRY(add_source_of_flag(parser, field, err));
        next += length + 1;
    }
    return 0;
}

static int read_flags(struct parser *parser, const char *rest, hutch_error **err)
{
    for (;;) {
        struct hutch__dockerfile_word flag = hutch__dockerfile_next_word(&rest, parser->escape);
        if (!take_prefix(&flag, "--"))
            return 0;
        if (take_prefix(&flag, "from="))
            HUTCH_TRY(add_source_of_flag(parser, flag, err));
        else if (take_prefix(&flag, "mount="))
            HUTCH_TRY(read_mount(parser, flag, err));
    }
}

/* ---- Other instructions ---- */

static int declare_variable(struct parser *parser, struct hutch__dockerfile_word word,
                            hutch_error **err)
{
    const char *equals = memchr(word.text, '=', word.length);
    size_t name_length = equals ? (size_t)(equals - word.text) : word.length;
    json_auto_t *value =
        json_incref(json_object_getn(parser->settings->arguments, word.text, name_length));
    if (!value && !equals)
        return 0;
    if (!value) {
        HUTCH_AUTO_FREE char *text = NULL;
        struct hutch__dockerfile_word written = { equals + 1, word.length - name_length - 1 };
        HUTCH_TRY(expand(parser, written, &text, err));
        parser->has_unknown_variable = parser->has_unknown_variable || !text;
        value =
            text ? json_string_nocheck(text) : json_stringn_nocheck(written.text, written.length);
    }
    if (json_object_setn_nocheck(parser->variables, word.text, name_length, value) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int read_global_arg(struct parser *parser, const char *rest, hutch_error **err)
{
    for (;;) {
        struct hutch__dockerfile_word word = hutch__dockerfile_next_word(&rest, parser->escape);
        if (!word.length)
            return 0;
        HUTCH_TRY(declare_variable(parser, word, err));
    }
}

/* The NUL keeps a value apart from the next, and an empty one apart from none. */
static void append_value(struct hutch__buf *out, const json_t *value)
{
    if (value)
        hutch__buf_printf(out, "=%s", json_string_value(value));
    hutch__buf_append(out, "", 1);
}

/* Appends the LABEL that dockerfile.h describes. */
static int label_stage_arg(struct parser *parser, const char *rest, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf values = { 0 };
    hutch__buf_append(&values, rest, strlen(rest) + 1);
    for (;;) {
        struct hutch__dockerfile_word word = hutch__dockerfile_next_word(&rest, parser->escape);
        if (!word.length)
            break;
        size_t length = HUTCH_MIN(strcspn(word.text, "="), word.length);
        append_value(&values, json_object_getn(parser->settings->arguments, word.text, length));
        append_value(&values, json_object_getn(parser->variables, word.text, length));
    }
    /* A value that is not known may depend on any variable. */
    const char *name;
    json_t *value;
    json_object_foreach(parser->variables, name, value) {
        if (parser->has_unknown_variable)
            append_value(&values, value);
    }
    if (values.failed)
        return hutch__fail_memory(err);
    hutch__buf_printf(&parser->out->text, "LABEL build.arguments=%.32s\n",
                      hutch__sha256(values.data, values.length).text);
    parser->out->has_argument_labels = true;
    return 0;
}

/* Reads the lines up to `delimiter`. If no line has it, "<<" meant something else, such as a shift,
 * and nothing is read. */
static void skip_heredoc(struct parser *parser, const struct hutch__buf *delimiter, bool skips_tabs)
{
    struct parser ahead = *parser;
    while (delimiter->length && *ahead.rest) {
        struct hutch__dockerfile_word line = read_line(&ahead);
        size_t tabs = skips_tabs ? strspn(line.text, "\t") : 0;
        if (line.length - tabs != delimiter->length ||
            memcmp(line.text + tabs, delimiter->data, delimiter->length) != 0)
            continue;
        parser->rest = ahead.rest;
        parser->lines_read = ahead.lines_read;
        if (!parser->out->heredoc_line)
            parser->out->heredoc_line = parser->line;
        return;
    }
}

/* A heredoc's lines are not instructions, although Python's `from x import y` looks like one. */
static int skip_heredocs(struct parser *parser, const char *rest, hutch_error **err)
{
    for (;;) {
        struct hutch__dockerfile_word word = hutch__dockerfile_next_word(&rest, parser->escape);
        if (!word.length)
            return 0;
        size_t digits = strspn(word.text, HUTCH_DIGITS);
        word = (struct hutch__dockerfile_word){ word.text + digits, word.length - digits };
        if (!take_prefix(&word, "<<"))
            continue;
        bool skips_tabs = take_prefix(&word, "-");
        if (!word.length)
            word = hutch__dockerfile_next_word(&rest, parser->escape);
        HUTCH_AUTO_BUF struct hutch__buf delimiter = { 0 };
        hutch__dockerfile_expand(word, parser->escape, NULL, &delimiter);
        if (delimiter.failed)
            return hutch__fail_memory(err);
        skip_heredoc(parser, &delimiter, skips_tabs);
    }
}

/* ---- The whole file ---- */

/* Appends the instruction as one line, and makes the offsets of its sources count in the text. */
static void append_joined(struct parser *parser, size_t first_source)
{
    struct hutch__dockerfile *out = parser->out;
    for (size_t line = parser->line; line < parser->lines_read; line++)
        hutch__buf_append(&out->text, "\n", 1);
    for (size_t i = first_source; i < out->images.count; i++) {
        out->images.items[i].start += out->text.length;
        out->images.items[i].end += out->text.length;
    }
    hutch__buf_printf(&out->text, "%s\n", hutch__buf_text(&parser->instruction));
}

static int parse_instruction(struct parser *parser, hutch_error **err)
{
    const char *not_copied = parser->rest;
    size_t first_source = parser->out->images.count;
    read_instruction(parser);
    if (parser->instruction.failed)
        return hutch__fail_memory(err);

    const char *rest = hutch__buf_text(&parser->instruction);
    struct hutch__dockerfile_word keyword = hutch__dockerfile_next_word(&rest, parser->escape);
    bool takes_files =
        is_keyword(keyword, "RUN") || is_keyword(keyword, "COPY") || is_keyword(keyword, "ADD");
    if (is_keyword(keyword, "FROM"))
        HUTCH_TRY(read_from(parser, rest, err));
    else if (is_keyword(keyword, "ARG") && !parser->stage_count)
        HUTCH_TRY(read_global_arg(parser, rest, err));
    else if (is_keyword(keyword, "ARG"))
        HUTCH_TRY(label_stage_arg(parser, rest, err));
    else if (takes_files)
        HUTCH_TRY(read_flags(parser, rest, err));

    if (parser->out->images.count > first_source) {
        append_joined(parser, first_source);
        not_copied = parser->rest;
    }
    if (takes_files || is_keyword(keyword, "ONBUILD"))
        HUTCH_TRY(skip_heredocs(parser, rest, err));
    hutch__buf_append(&parser->out->text, not_copied, (size_t)(parser->rest - not_copied));
    return 0;
}

static int find_target(const struct parser *parser, size_t *out, hutch_error **err)
{
    const char *target = parser->settings->target;
    if (!parser->stage_count)
        return hutch__fail(err, HUTCH_EIMAGE, "it has no FROM instruction");
    *out = parser->stage_count - 1;
    if (!target)
        return 0;
    const json_t *stage;
    HUTCH_TRY(find_stage(parser, target, &stage, err));
    if (!stage)
        return hutch__fail(err, HUTCH_EIMAGE, "it has no stage named '%.200s'", target);
    *out = (size_t)json_integer_value(stage);
    return 0;
}

/* A stage needs only earlier ones, so one pass from the end finds all that the target needs. */
static int keep_needed_images(struct parser *parser, hutch_error **err)
{
    size_t target;
    HUTCH_TRY(find_target(parser, &target, err));
    HUTCH_AUTO_FREE bool *is_needed = calloc(parser->stage_count, sizeof(*is_needed));
    if (!is_needed)
        return hutch__fail_memory(err);
    is_needed[target] = true;
    struct hutch__dockerfile_source *sources = parser->out->images.items;
    size_t count = parser->out->images.count;
    for (size_t i = count; i-- > 0;)
        if (is_needed[sources[i].stage] && sources[i].is_stage &&
            sources[i].source_stage < parser->stage_count)
            is_needed[sources[i].source_stage] = true;

    parser->out->images.count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_scratch = sources[i].reference && strcmp(sources[i].reference, "scratch") == 0;
        if (is_needed[sources[i].stage] && !sources[i].is_stage && !is_scratch)
            sources[parser->out->images.count++] = sources[i];
        else
            source_clear(&sources[i]);
    }
    return 0;
}

int hutch__dockerfile_parse(const char *bytes, size_t length,
                            const struct hutch__dockerfile_settings *settings,
                            struct hutch__dockerfile *out, hutch_error **err)
{
    if (memchr(bytes, '\0', length))
        return hutch__fail(err, HUTCH_EIMAGE, "it has NUL bytes, as UTF-16 does; save it as UTF-8");
    HUTCH_AUTO_BUF struct hutch__buf lines = { 0 };
    normalize_lines(bytes, length, &lines);
    HUTCH_CLEANUP(parser_clear)
    struct parser parser = { .settings = settings,
                             .out = out,
                             .rest = hutch__buf_text(&lines),
                             .variables = hutch__json_copy(settings->predefined),
                             .stage_names = json_object() };
    if (lines.failed || !parser.variables || !parser.stage_names)
        return hutch__fail_memory(err);
    parser.escape = find_escape(parser.rest);
    while (*parser.rest)
        HUTCH_TRY(parse_instruction(&parser, err));
    if (out->text.failed)
        return hutch__fail_memory(err);
    return keep_needed_images(&parser, err);
}
