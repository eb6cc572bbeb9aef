/* Reading the file that a call's `path` names, and telling what kind of content it has. Nothing
 * here guesses a character set: text is either UTF-8, or it is not. */
#pragma once

#include "workspace/tool.h"

#define HUTCH_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

struct hutch__content_kind {
    size_t bom_length;         /* of a UTF-8 byte order mark; 0 if there is none */
    const char *wide_encoding; /* such as "UTF-16LE", if a byte order mark says so; or NULL */
    bool is_utf8;
    bool is_binary;
    /* A lone CR ends a line only in a file that has no LF near its start. In other files it is a
     * control character, so that lines have the numbers that grep and compilers give them. */
    bool cr_ends_lines;
};

/* Appends at most `length` bytes of the file to `out`. */
int hutch__content_read(const struct hutch__tool_call *call, uint64_t offset, uint64_t length,
                        struct hutch__buf *out, hutch_error **err);
/* `content` is the start of a file, or with `is_whole` all of it. */
int hutch__content_inspect(const struct hutch__buf *content, bool is_whole,
                           struct hutch__content_kind *out, hutch_error **err);
/* Fails for binary content and for UTF-16 or UTF-32, and names a command that can handle it. */
int hutch__content_require_text(const struct hutch__tool_call *call,
                                const struct hutch__content_kind *kind, hutch_error **err);
bool hutch__is_ascii(const char *bytes, size_t length);

enum {
    HUTCH_SHOWN_NOT_UTF8 = 1,
    HUTCH_SHOWN_CONTROL = 2,
};

/* Returns a set with a bit for each control character that the content has. With `as_symbols`, it
 * looks for the symbols that hutch__content_show() puts in their place instead. */
uint64_t hutch__content_controls(const struct hutch__buf *content, bool as_symbols);

/* Appends a line as the model sees it. A byte that is not UTF-8 becomes U+FFFD, and a control
 * character other than tab becomes its symbol from U+2400 on, so each byte takes at most three.
 * Returns the HUTCH_SHOWN_ flags of what was replaced. */
unsigned hutch__content_show(struct hutch__buf *out, const char *line, size_t length);
