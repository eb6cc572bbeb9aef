/* Reads a file of any size line by line, and holds at most a few megabytes of it. */
#pragma once

#include "workspace/files/document.h"
#include "workspace/tool.h"

struct hutch__line_reader {
    const struct hutch__tool_call *call;
    struct hutch__buf pending; /* what has been fetched from the file, but not yet read */
    uint64_t fetched_length;
    bool has_fetched_all;
    bool cr_ends_lines;
};

struct hutch__line {
    struct hutch__buf kept;
    uint64_t length; /* without its end */
    enum hutch__line_end end;
    bool is_unfinished; /* the reader gave up before the end, so the line is longer than `length` */
};

/* Adds the next part of the file to `pending`. */
int hutch__line_reader_fetch(struct hutch__line_reader *reader, hutch_error **err);
/* Passes over up to *count lines, and lowers *count by one for each. */
int hutch__line_reader_skip(struct hutch__line_reader *reader, uint64_t *count, hutch_error **err);
/* Reads a line, and keeps at most `kept_max` of its bytes, from the offset `from` on. Afterwards,
 * `pending` is empty only if the file has ended. */
int hutch__line_reader_next(struct hutch__line_reader *reader, uint64_t from, size_t kept_max,
                            struct hutch__line *line, hutch_error **err);
