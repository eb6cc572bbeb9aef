/* What a search looks for. It does not change once the search has begun, so threads share it. */
#pragma once

#include "programs/guest/search/pattern.h"
#include "programs/guest/search/selection.h"

/* The limits mean the same as in hutch_search_options, but "no limit" is UINT64_MAX. */
struct query {
    const struct pattern *pattern; /* This is NULL if the search lists entries. */
    struct selection selection;
    bool includes_ignored;
    bool lists_all_types;
    uint64_t max_depth;
    uint64_t max_results;
    uint64_t max_per_file;
    uint64_t context_lines;
    uint64_t max_line_bytes;
};
