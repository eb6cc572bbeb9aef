/* Gives the input to the host as a guest's answer to a search, and the results to the page that the
 * tool search_files shows. The first byte chooses the kind of search. */
#include "fuzz/fuzz.h"
#include "ops/search.h"
#include "workspace/tools/search_page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    HUTCH_CLEANUP(hutch__search_page_clear)
    struct hutch__search_page page = { .searched_path = ".",
                                       .shows_lines = data[0] & 1,
                                       .offset = data[0] & 2 ? 1 : 0,
                                       .context_lines = data[0] & 4 ? 2 : 0 };
    hutch_search_options options = { .pattern = page.shows_lines ? "x" : NULL,
                                     .max_results = 20,
                                     .max_line_bytes = 400 };
    hutch__search_page_attach(&page, &options);
    struct hutch__search_answer answer = { .options = &options };
    struct hutch__reader in = { .next = (const char *)data + 1, .left = size - 1 };
    for (struct hutch__frame frame; hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;)
        if (!hutch__search_answer_take(&answer, &frame))
            break;
    require(page.result_count <= options.max_results);
    require(page.shown_count == json_array_size(page.results));
    require(strlen(hutch__buf_text(&page.text)) == page.text.length);
    json_auto_t *text = json_string(hutch__buf_text(&page.text));
    require(text);
    return 0;
}
