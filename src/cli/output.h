/* Everything that the command line prints goes through here, apart from a command's own output.
 * Text from users, images and guests is escaped, so that it cannot control a terminal. */
#pragma once

#include "server/describe.h"

/* Prints one line on stderr that starts with "hutch: ". */
void notice(const char *format, ...) HUTCH_PRINTF(1, 2);
/* This hutch_progress_fn shows a line if stderr is a terminal. The next call replaces the line, and
 * progress_end() erases it. */
void progress_show(void *unused, const char *step, uint64_t bytes);
void progress_end(void);

/* Prints one line on stdout. Only a terminal gets it escaped, so a script can use it. */
void print_line(const char *text);
/* It takes over `value`. NULL stands for a value that ran out of memory. */
int print_json(json_t *value, hutch_error **err);
/* It takes over `rows`, an array of arrays of strings, and prints them in aligned columns. */
int print_table(json_t *rows, hutch_error **err);
/* Returns a size such as "12.3 MB". */
json_t *size_text(uint64_t bytes);
/* Appends `item` to the array *list. If memory runs out, *list becomes NULL, and printing it then
 * reports that. */
void append_to_list(json_t **list, json_t *item);
