#pragma once

#include "cli/cli.h"

/* Reads the words after the verb into `call`, whose `verb` and `config` are set. */
int arguments_parse(struct invocation *call, const char *const *words, hutch_error **err);
