#include "ops/search.h"

#include <inttypes.h>
#include <string.h>

#include "base/json/members.h"
#include "base/sized.h"
#include "base/text.h"
#include "ops/file_call.h"

enum {
    DEFAULT_RESULTS = 1000,
    RESULTS_MAX = 200000,
    DEFAULT_LINE_BYTES = 2000,
    LINE_BYTES_MAX = 200000,
    CONTEXT_LINES_MAX = 1000,
    PATTERN_BYTES_MAX = 8192,
    GLOB_BYTES_MAX = 8192,
};

static int check_limit(const char *what, uint64_t value, uint64_t limit, hutch_error **err)
{
    if (value <= limit)
        return 0;
    return hutch__fail(err, HUTCH_ELIMIT, "a search takes at most %" PRIu64 " %s", limit, what);
}

static int check_options(const hutch_search_options *options, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(options->flags, HUTCH_SEARCH_KNOWN_FLAGS, err));
    const char *pattern = options->pattern;
    if (pattern && !*pattern)
        return hutch__fail_parameter(err, "the pattern is empty; leave it out to list files");
    if (pattern && options->flags & HUTCH_SEARCH_ALL_TYPES)
        return hutch__fail_parameter(
            err, "only files have content; leave out the pattern to list all types of entries");
    if (!pattern && (options->flags & HUTCH_SEARCH_LITERAL || options->max_per_file ||
                     options->context_lines || options->max_line_bytes))
        return hutch__fail_parameter(err, "an option for matching lines is set; give a pattern");
    if (options->timeout_ms > HUTCH_DURATION_MAX_MS)
        return hutch__fail_parameter(err, "the timeout is over a year; 0 means no limit");
    HUTCH_TRY(check_limit("results", options->max_results, RESULTS_MAX, err));
    HUTCH_TRY(check_limit("lines of context", options->context_lines, CONTEXT_LINES_MAX, err));
    HUTCH_TRY(check_limit("bytes of each line", options->max_line_bytes, LINE_BYTES_MAX, err));
    return check_limit("bytes of pattern", pattern ? strlen(pattern) : 0, PATTERN_BYTES_MAX, err);
}

static int join_globs(const char *const *globs, struct hutch__buf *joined, hutch_error **err)
{
    for (size_t i = 0; globs && globs[i]; i++) {
        if (!*globs[i] || strchr(globs[i], '\n'))
            return hutch__fail_parameter(err, "a glob is empty or has a newline");
        hutch__buf_printf(joined, "%s\n", globs[i]);
        HUTCH_TRY(check_limit("bytes of globs", joined->length, GLOB_BYTES_MAX, err));
    }
    return joined->failed ? hutch__fail_memory(err) : 0;
}

static bool take_file(struct hutch__search_answer *answer, struct hutch__frame *frame)
{
    const hutch_search_options *options = answer->options;
    struct hutch__entry entry;
    if (!hutch__entry_read(&frame->payload, &entry) || strlen(entry.name) >= HUTCH_LINUX_PATH_MAX)
        return false;
    /* Callers join these names to paths of their own, so "/a" or "../a" must never reach them. */
    if (*entry.name ? !hutch__is_path_below(entry.name) : answer->has_file)
        return false;
    bool last_file_had_no_line = options->pattern && answer->has_file && !answer->last_line_number;
    if (last_file_had_no_line || answer->result_count == options->max_results)
        return false;
    if (!options->pattern)
        answer->result_count++;
    answer->has_file = true;
    answer->last_line_number = 0;
    hutch_file file = hutch__file_from_entry(&entry);
    if (options->on_file)
        options->on_file(options->user_data, &file);
    return true;
}

static bool take_line(struct hutch__search_answer *answer, struct hutch__frame *frame)
{
    const hutch_search_options *options = answer->options;
    hutch_search_line line;
    if (!options->pattern || !answer->has_file || !hutch__search_line_read(frame, &line) ||
        line.number <= answer->last_line_number || line.text_length > options->max_line_bytes ||
        memchr(line.text, '\n', line.text_length))
        return false;
    if (line.is_match && ++answer->result_count > options->max_results)
        return false;
    answer->last_line_number = line.number;
    if (options->on_line)
        options->on_line(options->user_data, &line);
    return true;
}

static bool take_summary(struct hutch__search_answer *answer, struct hutch__frame *frame)
{
    hutch_search_summary summary;
    if (!hutch__search_summary_read(frame, &summary))
        return false;
    answer->has_summary = true;
    if (answer->options->on_summary)
        answer->options->on_summary(answer->options->user_data, &summary);
    return true;
}

bool hutch__search_answer_take(void *context, struct hutch__frame *frame)
{
    struct hutch__search_answer *answer = context;
    if (answer->has_summary)
        return false;
    if (frame->type == HUTCH_FRAME_DONE)
        return take_summary(answer, frame);
    if (answer->output_bytes >= HUTCH_SEARCH_OUTPUT_MAX)
        return false;
    answer->output_bytes += HUTCH_FRAME_HEADER_SIZE + frame->payload.left;
    if (frame->type == HUTCH_FRAME_OPEN)
        return take_file(answer, frame);
    return frame->type == HUTCH_FRAME_DATA && take_line(answer, frame);
}

int hutch_file_search(hutch_sandbox *sandbox, const char *path, const hutch_search_options *options,
                      hutch_error **err)
{
    hutch_search_options search;
    HUTCH_TRY(hutch__sized_copy(&search, sizeof(search), options, err));
    HUTCH_TRY(check_options(&search, err));
    HUTCH_AUTO_BUF struct hutch__buf globs = { 0 };
    HUTCH_TRY(join_globs(search.globs, &globs, err));
    if (!search.max_results)
        search.max_results = DEFAULT_RESULTS;
    if (!search.max_line_bytes)
        search.max_line_bytes = DEFAULT_LINE_BYTES;

    hutch_file_options file_options = { .size = sizeof(file_options),
                                        .user = search.user,
                                        .cancel = search.cancel };
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, &file_options, 0, err));
    struct hutch__search_answer answer = { .options = &search };
    call.context = &answer;
    call.timeout_ms = search.timeout_ms;
    HUTCH_TRY(hutch__file_call_read_frames(
        sandbox, &call,
        HUTCH_FILE_WORDS(
            "search", path, hutch__decimal(search.flags).text, search.pattern ? search.pattern : "",
            hutch__buf_text(&globs), hutch__decimal(search.max_depth).text,
            hutch__decimal(search.max_results).text, hutch__decimal(search.max_per_file).text,
            hutch__decimal(search.context_lines).text, hutch__decimal(search.max_line_bytes).text),
        hutch__search_answer_take, err));
    return answer.has_summary ? 0 : hutch__fail_bad_answer(err);
}
