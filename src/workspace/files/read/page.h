/* One page of a text file, as read_file shows it. */
#pragma once

#include "workspace/files/content.h"
#include "workspace/files/read/line_reader.h"

/* Sets the call's result to the lines that its `offset`, `limit` and `column` ask for. The reader
 * has fetched the start of the file, and `kind` describes that. */
int hutch__page_show(struct hutch__tool_call *call, struct hutch__line_reader *reader,
                     const struct hutch__content_kind *kind, hutch_error **err);
