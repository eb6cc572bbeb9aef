#include "workspace/files/content.h"

#include <string.h>

#include "base/text.h"
#include "workspace/files/path_hint.h"

enum {
    BINARY_SAMPLE_BYTES = 8000,
    LINE_END_SAMPLE_BYTES = 64 << 10,
};

/* The mark of UTF-32LE begins with that of UTF-16LE, so it must come first. */
static const struct {
    const char *mark;
    size_t length;
    const char *name;
} wide_encodings[] = {
    { "\xff\xfe\0\0", 4, "UTF-32LE" },
    { "\0\0\xfe\xff", 4, "UTF-32BE" },
    { "\xff\xfe", 2, "UTF-16LE" },
    { "\xfe\xff", 2, "UTF-16BE" },
};

static void append_bytes(void *buf, const void *bytes, size_t length)
{
    hutch__buf_append(buf, bytes, length);
}

int hutch__content_read(const struct hutch__tool_call *call, uint64_t offset, uint64_t length,
                        struct hutch__buf *out, hutch_error **err)
{
    hutch_file_options options = { .size = sizeof(options),
                                   .cancel = call->options.cancel,
                                   .offset = offset,
                                   .length = length,
                                   .user_data = out };
    HUTCH_TRY(hutch_file_read(call->sandbox, hutch__json_string(call->arguments, "path"),
                              append_bytes, &options, err));
    return out->failed ? hutch__fail_memory(err) : 0;
}

/* Source code and logs can hold a stray NUL, so one alone does not make a file binary. */
static bool has_many_nuls(const char *bytes, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += bytes[i] == '\0';
    return count > 1 + length / 100;
}

/* One CR in the middle of a file's only line is more likely a part of that line. */
static bool has_cr_line_ends(const char *bytes, size_t length)
{
    const char *first = memchr(bytes, '\r', length);
    if (!first || memchr(bytes, '\n', length))
        return false;
    size_t rest = (size_t)(bytes + length - first) - 1;
    return rest == 0 || memchr(first + 1, '\r', rest);
}

int hutch__content_inspect(const struct hutch__buf *content, bool is_whole,
                           struct hutch__content_kind *out, hutch_error **err)
{
    const char *bytes = hutch__buf_text(content);
    size_t length = content->length;
    if (!is_whole)
        length -= hutch__text_incomplete_length(bytes, length);
    errno = 0;
    json_auto_t *string = json_stringn(bytes, length);
    if (!string && errno == ENOMEM)
        return hutch__fail_memory(err);
    *out = (struct hutch__content_kind){ .is_utf8 = string != NULL };
    if (hutch__text_starts_with(bytes, HUTCH_BOM))
        out->bom_length = strlen(HUTCH_BOM);
    for (size_t i = 0; i < HUTCH_COUNT(wide_encodings) && !out->wide_encoding; i++) {
        if (length >= wide_encodings[i].length &&
            memcmp(bytes, wide_encodings[i].mark, wide_encodings[i].length) == 0)
            out->wide_encoding = wide_encodings[i].name;
    }
    out->is_binary = has_many_nuls(bytes, HUTCH_MIN(length, BINARY_SAMPLE_BYTES)) ||
                     (!out->is_utf8 && memchr(bytes, '\0', length));
    size_t sample = HUTCH_MIN(length, LINE_END_SAMPLE_BYTES);
    out->cr_ends_lines = has_cr_line_ends(bytes, sample);
    return 0;
}

int hutch__content_require_text(const struct hutch__tool_call *call,
                                const struct hutch__content_kind *kind, hutch_error **err)
{
    if (!kind->wide_encoding && !kind->is_binary)
        return 0;
    if (!kind->wide_encoding)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file is binary, or in UTF-16 without a byte order mark; use a "
                           "command such as file, od or iconv");
    HUTCH_AUTO_FREE char *path =
        hutch__path_in_full(call, hutch__json_string(call->arguments, "path"));
    if (!path)
        return hutch__fail_memory(err);
    /* A shell does not expand a ~ that is in quotes. */
    size_t home_length = *path == '~' ? strcspn(path, "/") + 1 : 0;
    HUTCH_AUTO_BUF struct hutch__buf word = { 0 };
    hutch__buf_append(&word, path, home_length);
    hutch__text_append_shell_word(&word, path + home_length, false);
    if (word.failed)
        return hutch__fail_memory(err);
    return hutch__fail(err, HUTCH_EINVALID,
                       "the file is in %s, and this tool handles UTF-8. To read it, run `iconv -f "
                       "%s -t UTF-8 %s`. To change it, save that output as COPY, edit COPY, and "
                       "run `iconv -f UTF-8 -t %s COPY >%s`",
                       kind->wide_encoding, kind->wide_encoding, word.data, kind->wide_encoding,
                       word.data);
}

bool hutch__is_ascii(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)bytes[i] >= 0x80)
            return false;
    }
    return true;
}

static bool is_control(unsigned char byte)
{
    return (byte < 0x20 && byte != '\t') || byte == 0x7f;
}

/* The symbols are U+2400 plus this number. */
static unsigned symbol_index(unsigned char control)
{
    return control == 0x7f ? 0x21 : control;
}

uint64_t hutch__content_controls(const struct hutch__buf *content, bool as_symbols)
{
    const unsigned char *bytes = (const unsigned char *)content->data;
    uint64_t set = 0;
    for (size_t i = 0; i < content->length; i++) {
        if (!as_symbols && is_control(bytes[i]) && bytes[i] != '\n')
            set |= 1ULL << symbol_index(bytes[i]);
        if (as_symbols && i + 2 < content->length && bytes[i] == 0xe2 && bytes[i + 1] == 0x90)
            set |= 1ULL << (bytes[i + 2] & 0x3f);
    }
    return set;
}

unsigned hutch__content_show(struct hutch__buf *out, const char *line, size_t length)
{
    unsigned flags = 0;
    for (size_t start = 0; start < length;) {
        size_t end = start;
        while (end < length && !is_control((unsigned char)line[end]))
            end++;
        size_t length_before = out->length;
        hutch__text_append_utf8(out, line + start, end - start);
        if (out->length - length_before > end - start)
            flags |= HUTCH_SHOWN_NOT_UTF8;
        if (end < length) {
            unsigned char symbol[] = {
                0xe2, 0x90, (unsigned char)(0x80 + symbol_index((unsigned char)line[end]))
            };
            hutch__buf_append(out, symbol, sizeof(symbol));
            flags |= HUTCH_SHOWN_CONTROL;
        }
        start = end + 1;
    }
    return flags;
}
