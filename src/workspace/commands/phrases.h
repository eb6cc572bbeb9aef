/* The text that a model looks for in output: one phrase, or several between `|`. A phrase without a
 * capital letter matches in any case, so "ready" finds "Ready", and "FAIL" does not find "0
 * failed". It is not a regular expression, because this runs on the host, and some expressions take
 * regcomp() all the memory there is. */
#pragma once

#include "base/error.h"
#include "base/process/words.h"

/* Splits the argument `name` of a tool, whose value is `text`. A NULL text gives no phrase. */
int hutch__phrases_parse(struct hutch__words *phrases, const char *name, const char *text,
                         hutch_error **err);
bool hutch__phrases_occur_in(const struct hutch__words *phrases, const char *text);
