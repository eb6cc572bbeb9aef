/* The changes that commands have made to the shell's exported variables. They are a JSON object,
 * which maps a variable's name to the shell statement that repeats its change. A value stays quoted
 * as the shell printed it, so it is never decoded here. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

/* Gives what differs between two outputs of `export -p`. Returns NULL if memory runs out. */
json_t *hutch__exports_compare(const char *before, const char *after);
/* Appends the statements of `changes`, one on each line. */
void hutch__exports_write(json_t *changes, struct hutch__buf *out);
