/* The search of files, which hutch.h declares. The guest does the work. This header is for the
 * check of its answer, which comes from the sandbox and is therefore not trusted. */
#pragma once

#include "wire/search.h"

/* To begin an answer, set `options` and leave the rest zero. The options have their defaults filled
 * in. */
struct hutch__search_answer {
    const hutch_search_options *options;
    uint64_t result_count;
    uint64_t output_bytes;
    uint64_t last_line_number;
    bool has_file;
    bool has_summary;
};

/* Passes one frame to the callbacks of the options. It returns false if the frame is malformed, is
 * out of place, or goes beyond a limit of the options. */
bool hutch__search_answer_take(void *answer, struct hutch__frame *frame);
