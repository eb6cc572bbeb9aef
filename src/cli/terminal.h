/* What the command line prints. Text from users, images and guests cannot steer a terminal. */
#pragma once

#include "server/describe.h"

/* One line on stderr that starts "hutch: ". */
void notice(const char *format, ...) HUTCH_PRINTF(1, 2);
/* Shown on a terminal only, until the next call or progress_end(). */
void progress_show(void *unused, const char *step, uint64_t bytes);
void progress_end(void);

/* One line. A script gets the text as it is. */
void print_line(const char *text);
/* Takes over `value`. NULL is a value that ran out of memory. */
int print_json(json_t *value, hutch_error **err);
/* Takes over `rows`, an array of arrays of strings, and prints them in aligned columns. */
int print_table(json_t *rows, hutch_error **err);
/* "12.3 MB" */
json_t *size_text(uint64_t bytes);
/* Appends `item` to the array *list, which becomes NULL if memory runs out. */
void collect(json_t **list, json_t *item);
