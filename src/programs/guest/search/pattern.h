/* A pattern is a regular expression in the syntax that ripgrep, PCRE and JavaScript share, or plain
 * text. It is translated for the C library's regcomp(), and what that cannot do is refused. The
 * locale must be one with UTF-8. */
#pragma once

#include <regex.h>

#include "archive/error.h"
#include "programs/guest/search/prefilter.h"

/* regexec() stops at a NUL and at a byte that is not UTF-8, so it gets these in their place. */
enum {
    NUL_STAND_IN = 0x01,
    REPLACEMENT_CHARACTER = 0xfffd,
};

struct pattern {
    regex_t regex;
    struct prefilter prefilter;
    size_t min_length; /* No line with fewer bytes can match. */
    bool mentions_carriage_return;
};

/* `flags` are the HUTCH_SEARCH_ flags. */
bool pattern_compile(struct pattern *pattern, const char *source, uint64_t flags,
                     struct hutch__archive_error *error);

enum match_result { MATCH_NONE, MATCH_FOUND, MATCH_OUT_OF_MEMORY };

/* Matches a line, which may have any bytes, and sets *offset to where the match begins. Threads may
 * share the pattern, but each needs its own `scratch`. */
enum match_result pattern_match(const struct pattern *pattern, struct hutch__buf *scratch,
                                const char *line, size_t length, size_t *offset);
