/* A page is the part of a search's results that one call of search_files shows. It takes the
 * results as they come, skips those before the offset, and only counts those that no longer fit. */
#pragma once

#include "workspace/tool.h"

struct hutch__search_page {
    /* The caller sets these four. */
    const char *searched_path;
    bool shows_lines; /* A result is a matching line, and not a file. */
    uint64_t offset;
    uint64_t context_lines;

    struct hutch__buf text;
    json_t *results;
    uint64_t result_count; /* This includes the results that are not shown. */
    uint64_t shown_count;
    uint64_t file_count;
    bool is_full;
    hutch_search_summary summary;

    struct hutch__buf path;    /* This is the current file, as read_file takes it. */
    struct hutch__buf pending; /* These lines of context are shown only if the next match is. */
    uint64_t first_pending_number;
    uint64_t last_pending_number;
    uint64_t last_shown_number; /* This is 0 while no line of the current file is shown. */
    uint64_t context_end;       /* The context of the last match that is shown ends at this line. */
};

/* Sets the callbacks of a search, so that it fills the page. */
void hutch__search_page_attach(struct hutch__search_page *page, hutch_search_options *options);
/* Returns whether memory has run out. */
bool hutch__search_page_has_failed(const struct hutch__search_page *page);
void hutch__search_page_clear(struct hutch__search_page *page);
