/* Shows parts of a document's text as numbered lines, in the form of read_file. The size of what is
 * shown is limited, however long the parts and their lines are. */
#pragma once

#include "workspace/tool.h"

/* The bytes of a text from `start` up to, but not including, `end`. */
struct hutch__span {
    size_t start;
    size_t end;
};

/* Adds the lines that the spans touch to the result, with `context` lines before and after each.
 * The spans are in the order of their starts. Returns false if there was no room for all. */
bool hutch__excerpt_print(struct hutch__tool_call *call, const struct hutch__buf *text,
                          const struct hutch__span *spans, size_t count, size_t context);
/* Returns the number of the line that has the byte at `offset`, counted from 1. */
size_t hutch__line_number_at(const struct hutch__buf *text, size_t offset);
