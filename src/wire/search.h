/* The messages of the file operation `search`. Its output is frames: an OPEN frame with a struct
 * hutch__entry for each file, a DATA frame for each of that file's lines, and last a DONE frame
 * with the summary. */
#pragma once

#include "wire/files.h"

/* The places of the operands. The flags are the HUTCH_SEARCH_ flags of hutch.h. An empty pattern
 * means none. The globs are one operand, in which a newline follows each of them. */
enum {
    HUTCH_SEARCH_OPERAND_PATH,
    HUTCH_SEARCH_OPERAND_FLAGS,
    HUTCH_SEARCH_OPERAND_PATTERN,
    HUTCH_SEARCH_OPERAND_GLOBS,
    HUTCH_SEARCH_OPERAND_MAX_DEPTH,
    HUTCH_SEARCH_OPERAND_MAX_RESULTS,
    HUTCH_SEARCH_OPERAND_MAX_PER_FILE,
    HUTCH_SEARCH_OPERAND_CONTEXT_LINES,
    HUTCH_SEARCH_OPERAND_MAX_LINE_BYTES,
    HUTCH_SEARCH_OPERAND_COUNT,
};

enum {
    HUTCH_SEARCH_KNOWN_FLAGS = HUTCH_SEARCH_LITERAL | HUTCH_SEARCH_IGNORE_CASE |
                               HUTCH_SEARCH_INCLUDE_IGNORED | HUTCH_SEARCH_ALL_TYPES,
    /* Once the output has this size, the guest begins no further frame but the summary. */
    HUTCH_SEARCH_OUTPUT_MAX = 16 << 20,
};

/* The channel of a DATA frame says why its line was sent. */
enum hutch__line_role {
    HUTCH_LINE_MATCH,
    HUTCH_LINE_BEFORE,
    HUTCH_LINE_AFTER,
};

/* The _write functions append a whole frame. The _read functions return false for a frame that is
 * too short or contradicts itself. */
void hutch__search_line_write(struct hutch__buf *out, enum hutch__line_role role,
                              const hutch_search_line *line);
bool hutch__search_line_read(struct hutch__frame *frame, hutch_search_line *line);
void hutch__search_summary_write(struct hutch__buf *out, const hutch_search_summary *summary);
bool hutch__search_summary_read(struct hutch__frame *frame, hutch_search_summary *summary);
