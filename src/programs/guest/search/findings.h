/* Findings are the results of one stretch of the search, as frames that are ready to be sent. The
 * report sends them in order, and cuts the last ones at the query's limits. */
#pragma once

#include "programs/guest/search/query.h"
#include "wire/search.h"

struct findings {
    struct hutch__buf frames;
    uint64_t result_count;
    hutch_search_summary counts;
};

/* Returns whether so many results and bytes are more than the report can take. */
bool findings_exceed_limits(const struct query *query, uint64_t result_count, uint64_t bytes);

struct report {
    const struct query *query;
    uint64_t result_count;
    uint64_t sent_bytes;
    hutch_search_summary summary;
    int errno_value; /* This is not 0 after a failure. */
};

/* Sends the findings, and empties them. It returns false if the search should end, because the
 * report is full or has failed. */
bool report_add(struct report *report, struct findings *findings);
/* Sends the summary. It returns false and sets errno if the report has failed. */
bool report_finish(struct report *report);
