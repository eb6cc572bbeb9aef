/* The parser of a verb's flags, operands and command. */
#pragma once

#include "cli/cli.h"

/* Reads the words after the verb into `call`. The caller has set its `verb` and `config`, and has
 * given `operands` room for every word. */
int arguments_parse(struct invocation *call, const char *const *words, hutch_error **err);
