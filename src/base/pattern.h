/* Regular expressions, for grammars that are too rich for the string functions. Each one is
 * compiled at its first use and then kept. It is matched in the C locale, whatever locale the
 * program that uses the library has chosen. */
#pragma once

#include <regex.h>

#include "base/error.h"

/* A pattern must have static storage, and cannot be const, because it caches its compiled form. */
struct hutch__pattern {
    const char *source; /* an extended regular expression */
    _Atomic(regex_t *) compiled;
};

/* Sets *matches to whether the pattern matches all of `text`. Threads may share a pattern. */
int hutch__pattern_match(struct hutch__pattern *pattern, const char *text, bool *matches,
                         hutch_error **err);
