/* The tool that searches files by their content and by their names. A model may have meant its
 * pattern in another syntax, so a search that finds nothing tries the likely other reading, and the
 * result then says so. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/process/words.h"
#include "base/text.h"
#include "workspace/files/content.h"
#include "workspace/files/path_hint.h"
#include "workspace/tools/search_page.h"

enum {
    /* The search goes on for this many results after the offset, to say how many were left out. */
    COUNTED_RESULTS = 1000,
    OFFSET_MAX = 100000,
    CONTEXT_LINES_MAX = 100,
    LINE_BYTES_MAX = 400,
    /* A remark quotes at most this much of an argument. */
    QUOTED_BYTES_MAX = 100,
};

struct search {
    struct hutch__tool_call *call;
    const char *pattern; /* as the model gave it, or NULL */
    const char *glob;    /* likewise */
    hutch_search_options options;
    uint64_t deadline_ms; /* 0: none */
    bool has_timed_out;
    struct hutch__search_page page;
};

static void search_clear(struct search *search)
{
    hutch__search_page_clear(&search->page);
}

/* Names have spaces too, as in "*Meeting notes*". So a space separates two globs only before an
 * exclusion, or between two that look whole, as in "*.c *.h". */
static bool space_separates(const char *list, size_t at)
{
    const char *next = list + at + 1;
    bool first_looks_whole = strcspn(list, "*") < at && strcspn(list, "./") < at;
    bool next_has_star = strcspn(next, "*") < strcspn(next, " ");
    return *next == '!' || (first_looks_whole && next_has_star);
}

/* Returns the length of the first glob of a list. Within braces and brackets, nothing ends it. */
static size_t first_glob_length(const char *list)
{
    size_t depth = 0;
    size_t at = 0;
    for (; list[at]; at++) {
        if (list[at] == '\\' && list[at + 1])
            at++;
        else if (list[at] == '{' || list[at] == '[')
            depth++;
        else if (depth && (list[at] == '}' || list[at] == ']'))
            depth--;
        else if (!depth && (list[at] == ',' || (list[at] == ' ' && space_separates(list, at))))
            break;
    }
    return at;
}

/* The last glob that matches decides, so the exclusions go last, in whatever order they came. */
static void split_globs(const char *list, struct hutch__words *globs)
{
    static const bool exclusions_last[] = { false, true };
    for (size_t pass = 0; list && pass < HUTCH_COUNT(exclusions_last); pass++) {
        for (const char *rest = list + strspn(list, ", "); *rest; rest += strspn(rest, ", ")) {
            size_t length = first_glob_length(rest);
            if ((*rest == '!') == exclusions_last[pass])
                hutch__words_add(globs, "%.*s", (int)length, rest);
            rest += length;
        }
    }
}

/* A search that runs out of time keeps what it has found. */
static int run_search(struct search *search, const char *pattern, uint64_t more_flags,
                      hutch_error **err)
{
    hutch_search_options options = search->options;
    options.pattern = pattern;
    options.flags |= more_flags;
    if (search->deadline_ms) {
        uint64_t now = hutch__now_ms();
        options.timeout_ms = now < search->deadline_ms ? search->deadline_ms - now : 1;
    }
    hutch__search_page_attach(&search->page, &options);
    int r = hutch_file_search(search->call->sandbox, search->page.searched_path, &options, err);
    if (r == HUTCH_EDEADLINE && search->deadline_ms && hutch__now_ms() >= search->deadline_ms) {
        search->has_timed_out = true;
        hutch__error_clear(err);
        return 0;
    }
    return r;
}

/* For grep, \| separates alternatives, while here it is a plain "|". This appends the pattern with
 * grep's meaning, and returns false if the pattern cannot have been meant that way. */
static bool read_as_grep_does(const char *pattern, struct hutch__buf *out)
{
    if (strstr(pattern, "\\|\\|") || hutch__text_starts_with(pattern, "\\|") ||
        hutch__text_ends_with(pattern, "\\|"))
        return false;
    bool has_alternatives = false;
    for (const char *at = pattern; *at; at++) {
        if (*at == '|')
            return false;
        /* These characters are operators for grep only after a backslash, and here only without. */
        if (*at == '\\' && at[1]) {
            at++;
            has_alternatives = has_alternatives || *at == '|';
            hutch__buf_printf(out, "%s%c", strchr("|(){}+?", *at) ? "" : "\\", *at);
        } else {
            hutch__buf_printf(out, "%s%c", strchr("(){}+?", *at) ? "\\" : "", *at);
        }
    }
    return has_alternatives;
}

/* Code such as "items[0]" or "f($x)" is a valid regular expression that does not match itself. */
static bool looks_like_code(const char *pattern)
{
    return !strpbrk(pattern, "\\|") && !strstr(pattern, ".*") && *pattern != '^' &&
           strpbrk(pattern, "([$*+?");
}

static bool is_refusal(int code, hutch_error **err)
{
    return code == HUTCH_EINVALID && hutch_error_reason(*err) == HUTCH_REASON_BAD_PARAMETER_VALUE;
}

/* Searches with another reading of the pattern. It is no error if that one is refused. */
static int try_other_reading(struct search *search, const char *pattern, uint64_t more_flags,
                             hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = run_search(search, pattern, more_flags, &error);
    return r == 0 || is_refusal(r, &error) ? 0 : hutch__error_copy(err, error);
}

static int search_by_expression(struct search *search, hutch_error **err)
{
    struct hutch__tool_call *call = search->call;
    const char *pattern = search->pattern;
    HUTCH_AUTO_BUF struct hutch__buf for_grep = { 0 };
    bool may_be_for_grep = read_as_grep_does(pattern, &for_grep);
    if (for_grep.failed)
        return hutch__fail_memory(err);
    HUTCH_AUTO(hutch_error) refusal = NULL;
    int r = run_search(search, pattern, 0, &refusal);
    if (r < 0 && !is_refusal(r, &refusal))
        return hutch__error_copy(err, refusal);
    if (search->page.result_count || search->has_timed_out) {
        if (may_be_for_grep)
            hutch__tool_print(call, "[\\| was read as a plain \"|\". For alternatives, write |]\n");
        return 0;
    }
    if (may_be_for_grep) {
        HUTCH_TRY(try_other_reading(search, for_grep.data, 0, err));
        if (search->page.result_count)
            hutch__tool_print(call, "[The pattern was read in grep's basic syntax, as %.*s]\n",
                              QUOTED_BYTES_MAX, for_grep.data);
    } else if (refusal || looks_like_code(pattern)) {
        HUTCH_TRY(try_other_reading(search, pattern, HUTCH_SEARCH_LITERAL, err));
        if (search->page.result_count)
            hutch__tool_print(call, "[The pattern was read as plain text, since it %s]\n",
                              refusal ? "cannot be used as a regular expression"
                                      : "has no match as a regular expression");
    }
    return refusal && !search->page.result_count ? hutch__error_copy(err, refusal) : 0;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_no_match(const struct search *search)
{
    struct hutch__tool_call *call = search->call;
    const struct hutch__search_page *page = &search->page;
    uint64_t file_count = page->summary.searched_files;
    if (search->pattern)
        hutch__tool_print(call, "No match for '%.*s' in %" PRIu64 " file%s", QUOTED_BYTES_MAX,
                          search->pattern, file_count, plural(file_count));
    else
        hutch__tool_print(call, "No file was found");
    if (search->glob)
        hutch__buf_printf(&call->text, " with the glob '%.*s'", QUOTED_BYTES_MAX, search->glob);
    hutch__buf_printf(&call->text, " at '%.*s'.", QUOTED_BYTES_MAX, page->searched_path);
    if (search->glob && !file_count)
        hutch__tool_print(call, "[A glob matches a whole name, as in *part*, or a whole path, as "
                                "in src/** or **/test/*.c]");
    if (page->summary.ignored_entries)
        hutch__tool_print(call,
                          "[.gitignore excluded %" PRIu64 " of the files and directories. Set "
                          "include_ignored to search them]",
                          page->summary.ignored_entries);
    if (search->pattern && (strstr(search->pattern, "[\\s\\S]") || strstr(search->pattern, "(?s")))
        hutch__tool_print(
            call, "[A pattern matches within single lines. Search for one of them, with context]");
    if (search->pattern && !hutch__is_ascii(search->pattern, strlen(search->pattern)))
        hutch__tool_print(call, "[In a file that is not UTF-8, only ASCII text can be found]");
    if (page->summary.binary_files)
        hutch__tool_print(call, "[Skipped %" PRIu64 " binary or UTF-16 file%s]",
                          page->summary.binary_files, plural(page->summary.binary_files));
}

static bool has_more_results(const struct hutch__search_page *page)
{
    return page->summary.truncated || page->result_count > page->offset + page->shown_count;
}

static void print_what_was_left_out(const struct search *search)
{
    struct hutch__tool_call *call = search->call;
    const struct hutch__search_page *page = &search->page;
    uint64_t next_offset = page->offset + page->shown_count;
    if (page->result_count && page->result_count <= page->offset) {
        hutch__tool_print(call, "[The offset is past the last result, which is number %" PRIu64 "]",
                          page->result_count);
    } else if (has_more_results(page)) {
        hutch__tool_print(call, "[Showing results %" PRIu64 "-%" PRIu64 " of %s%" PRIu64,
                          page->offset + 1, next_offset, page->summary.truncated ? "over " : "",
                          page->result_count);
        hutch__buf_printf(&call->text, ". For more, set offset to %" PRIu64 "%s]", next_offset,
                          page->shows_lines ? ", set files_only, or narrow the search"
                                            : ", or narrow the search");
    } else if (page->is_full) {
        hutch__tool_print(call, "[The last lines of context did not fit]");
    }
    if (search->has_timed_out)
        hutch__tool_print(
            call, "[The search ran out of time, so there may be further results. "
                  "Narrow path or glob, or use a pattern with fixed text and no large counts]");
    if (page->summary.unreadable_entries)
        hutch__tool_print(call, "[Could not read %" PRIu64 " of the files and directories]",
                          page->summary.unreadable_entries);
}

static int report_results(struct search *search, hutch_error **err)
{
    struct hutch__tool_call *call = search->call;
    const struct hutch__search_page *page = &search->page;
    if (hutch__search_page_has_failed(page))
        return hutch__fail_memory(err);
    /* The last newline is left out, as in the text of other tools. */
    if (page->text.length)
        hutch__buf_append(&call->text, page->text.data, page->text.length - 1);
    if (!page->result_count && !search->has_timed_out)
        print_no_match(search);
    print_what_was_left_out(search);
    hutch__path_print_if_ambiguous(call, page->searched_path);
    /* clang-format off */
    call->fields = json_pack("{sO sb sI sI sI}",
                             "results", page->results,
                             "truncated", has_more_results(page) || search->has_timed_out,
                             "ignoredEntries", (json_int_t)page->summary.ignored_entries,
                             "binaryFiles", (json_int_t)page->summary.binary_files,
                             "unreadableEntries", (json_int_t)page->summary.unreadable_entries);
    /* clang-format on */
    return 0;
}

static int read_arguments(struct search *search, hutch_error **err)
{
    const struct hutch__tool_call *call = search->call;
    const json_t *arguments = call->arguments;
    struct hutch__search_page *page = &search->page;
    search->pattern = hutch__json_string(arguments, "pattern");
    search->glob = hutch__json_string(arguments, "glob");
    page->searched_path = hutch__json_string_or(arguments, "path", ".");
    page->shows_lines = search->pattern && !hutch__json_flag(arguments, "files_only");
    page->offset = hutch__field_number(arguments, "offset");
    page->context_lines = page->shows_lines ? hutch__field_number(arguments, "context") : 0;
    if (page->offset > OFFSET_MAX)
        return hutch__fail_parameter(err, "'offset' is over 100,000; narrow the search instead");
    if (page->context_lines > CONTEXT_LINES_MAX)
        return hutch__fail_parameter(err, "'context' is over 100; use read_file to see more");
    if (call->options.answer_within_ms)
        search->deadline_ms = call->began_ms + call->options.answer_within_ms;

    hutch_search_options *options = &search->options;
    *options = (hutch_search_options){ .size = sizeof(*options),
                                       .cancel = call->options.cancel,
                                       .max_results = page->offset + COUNTED_RESULTS,
                                       .context_lines = page->context_lines };
    if (hutch__json_flag(arguments, "ignore_case"))
        options->flags |= HUTCH_SEARCH_IGNORE_CASE;
    if (hutch__json_flag(arguments, "include_ignored"))
        options->flags |= HUTCH_SEARCH_INCLUDE_IGNORED;
    if (search->pattern) {
        options->max_line_bytes = LINE_BYTES_MAX;
        options->max_per_file = page->shows_lines ? 0 : 1;
    } else {
        options->flags |= HUTCH_SEARCH_ALL_TYPES;
    }
    return 0;
}

static int search_as_asked(struct search *search, hutch_error **err)
{
    if (!search->pattern)
        return run_search(search, NULL, 0, err);
    if (hutch__json_flag(search->call->arguments, "literal"))
        return run_search(search, search->pattern, HUTCH_SEARCH_LITERAL, err);
    return search_by_expression(search, err);
}

/* A model that names a directory such as .venv, whose own .gitignore is `*`, means its files. */
static bool is_all_ignored(const struct search *search)
{
    const struct hutch__search_page *page = &search->page;
    return hutch__json_string(search->call->arguments, "path") && !search->glob &&
           !page->result_count && !page->summary.searched_files && page->summary.ignored_entries;
}

static int search_files(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_CLEANUP(search_clear) struct search search = { .call = call };
    HUTCH_TRY(read_arguments(&search, err));
    HUTCH_AUTO_WORDS(glob_list);
    split_globs(search.glob, &glob_list);
    HUTCH_AUTO_FREE const char **globs = hutch__words_array(&glob_list);
    if (!globs)
        return hutch__fail_memory(err);
    search.options.globs = globs;
    int r = search_as_asked(&search, err);
    if (r == 0 && is_all_ignored(&search)) {
        hutch__tool_print(
            call, "[.gitignore excludes all of this path, so ignored files were searched]\n");
        search.options.flags |= HUTCH_SEARCH_INCLUDE_IGNORED;
        r = search_as_asked(&search, err);
    }
    if (r < 0)
        return hutch__path_add_hint(call, search.page.searched_path, r, err);
    return report_results(&search, err);
}

static const struct hutch__tool search_files_tool = {
    .public = { .name = "search_files",
                .title = "Search files",
                .description = "Search the sandbox's files by content (pattern), by name (glob), "
                               "or both. Fast, like ripgrep. Includes hidden files; skips binary "
                               "files, .git and what .gitignore names.",
                .read_only = true,
                .idempotent = true },
    .input = HUTCH_FIELDS(
        HUTCH_OPTIONAL("pattern", TEXT,
                       "Regular expression for single lines, without lookaround. Omit it to find "
                       "files by name."),
        HUTCH_OPTIONAL("glob", TEXT,
                       "Such as *.py, src/**/*.{ts,tsx} or *.go,!*_test.go. Without a slash it "
                       "matches names at any depth."),
        HUTCH_OPTIONAL("path", TEXT, "Directory or file. By default the working directory."),
        HUTCH_OPTIONAL("literal", BOOLEAN, "The pattern is plain text."),
        HUTCH_OPTIONAL("ignore_case", BOOLEAN, NULL),
        HUTCH_OPTIONAL("context", COUNT, "Lines to show around each match."),
        HUTCH_OPTIONAL("files_only", BOOLEAN, "List only the files that match."),
        HUTCH_OPTIONAL("include_ignored", BOOLEAN, NULL),
        HUTCH_OPTIONAL("offset", COUNT, "Results to skip.")),
    .output = HUTCH_FIELDS(
        HUTCH_OPTIONAL("results", ARRAY, NULL), HUTCH_OPTIONAL("truncated", BOOLEAN, NULL),
        HUTCH_OPTIONAL("ignoredEntries", COUNT, NULL), HUTCH_OPTIONAL("binaryFiles", COUNT, NULL),
        HUTCH_OPTIONAL("unreadableEntries", COUNT, NULL)),
    .run = search_files,
};

const struct hutch__tool *const hutch__search_tools[] = { &search_files_tool, NULL };
