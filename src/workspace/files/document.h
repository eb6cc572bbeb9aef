/* A text whose line ends are kept apart from its lines. A model writes every line end as \n, so
 * text is matched in that form, and each line gets its own end back when the text is saved. */
#pragma once

#include "base/buf.h"

enum hutch__line_end {
    HUTCH_END_LF,
    HUTCH_END_CRLF,
    HUTCH_END_CR,
    HUTCH_END_NONE, /* for a last line that has no end */
};

struct hutch__document {
    struct hutch__buf text; /* with \n for every line end */
    struct hutch__buf ends; /* one byte, an enum hutch__line_end, for each \n in `text` */
};

/* Fills an empty document. Returns false if memory runs out. */
bool hutch__document_parse(struct hutch__document *document, const char *bytes, size_t length,
                           bool cr_ends_lines);
/* Appends the bytes that the document stands for. */
void hutch__document_save(const struct hutch__document *document, struct hutch__buf *out);
void hutch__document_clear(struct hutch__document *document);
/* Returns how many of the document's lines have this end. */
size_t hutch__document_count_ends(const struct hutch__document *document, enum hutch__line_end end);

const char *hutch__line_end_bytes(enum hutch__line_end end);
const char *hutch__line_end_name(enum hutch__line_end end);
size_t hutch__count_newlines(const char *text, size_t length);

#define HUTCH_AUTO_DOCUMENT HUTCH_CLEANUP(hutch__document_clear) struct hutch__document
