/* Printing the command line's notices, progress, tables and JSON. These functions escape text from
 * users, images and guests, so that it cannot control a terminal. A command's own output goes
 * through relay.h instead, and is not escaped. */
#pragma once

#include "server/describe.h"

/* Prints one line on stderr that starts with "hutch: ". */
void notice(const char *format, ...) HUTCH_PRINTF(1, 2);
/* This hutch_progress_fn shows a line if stderr is a terminal. The next call replaces the line, and
 * progress_end() erases it. */
void progress_show(void *unused, const char *step, uint64_t bytes);
void progress_end(void);

/* Prints one line on stdout. The text is escaped only if stdout is a terminal, so a script gets the
 * exact text. */
void print_line(const char *text);
/* Prints `value`, and takes ownership of it. A NULL `value` is reported as out of memory, so the
 * result of json_pack() can be passed unchecked. */
int print_json(json_t *value, hutch_error **err);
/* Prints `rows`, an array of arrays of strings, in aligned columns, and takes ownership of it. */
int print_table(json_t *rows, hutch_error **err);
/* Returns a size such as "12.3 MB". */
json_t *size_text(uint64_t bytes);
