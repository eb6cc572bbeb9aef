/* The method that searches the files of a sandbox. */
#include "server/describe.h"
#include "server/serve/method.h"

#define FROM_SUMMARY(member) .offset = offsetof(hutch_search_summary, member)

static const struct hutch__field summary_fields[] = {
    HUTCH_REQUIRED("truncated", BOOLEAN, "There are more results, and the counts are incomplete.",
                   FROM_SUMMARY(truncated)),
    HUTCH_REQUIRED("searchedFiles", COUNT, "How many text files were read.",
                   FROM_SUMMARY(searched_files)),
    HUTCH_REQUIRED("binaryFiles", COUNT, "How many files were skipped as binary.",
                   FROM_SUMMARY(binary_files)),
    HUTCH_REQUIRED("ignoredEntries", COUNT, "How many files and directories git would ignore.",
                   FROM_SUMMARY(ignored_entries)),
    HUTCH_REQUIRED("unreadableEntries", COUNT, "How many files and directories could not be read.",
                   FROM_SUMMARY(unreadable_entries)),
    { 0 },
};

static const struct hutch__shape line_shape = {
    .name = "FoundLine",
    .description = "A line that matches, or a line of context. Offsets count the line's bytes.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("number", COUNT, "The first line is 1."),
        HUTCH_REQUIRED("text", STRING, "The line without its ending, or a part of a long line."),
        HUTCH_REQUIRED("isMatch", BOOLEAN, "It is false for a line of context."),
        HUTCH_OPTIONAL("matchOffset", COUNT, "Where the first match begins."),
        HUTCH_REQUIRED("textOffset", COUNT, "Where `text` begins."),
        HUTCH_REQUIRED("lineBytes", COUNT, "The length of the whole line.")),
};

static const struct hutch__shape found_file_shape = {
    .name = "FoundFile",
    .description = "Its name is the path from the searched directory, or empty if that is a file.",
    .fields = HUTCH_FIELDS(HUTCH_INCLUDE(file_fields),
                           HUTCH_OPTIONAL("lines", ARRAY, "With a pattern, the lines in order.",
                                          .shape = &line_shape)),
};

/* Each member becomes NULL if memory runs out. */
struct found {
    json_t *files;
    json_t *summary;
};

static void found_clear(struct found *found)
{
    json_decref(found->files);
    json_decref(found->summary);
}

static void add_entry(void *user_data, const hutch_file *file)
{
    struct found *found = user_data;
    hutch__json_append(&found->files, file_json(file));
}

static void add_file_with_lines(void *user_data, const hutch_file *file)
{
    struct found *found = user_data;
    json_t *object = file_json(file);
    hutch__json_merge(&object, json_pack("{s[]}", "lines"));
    hutch__json_append(&found->files, object);
}

static void add_line(void *user_data, const hutch_search_line *line)
{
    struct found *found = user_data;
    /* clang-format off */
    json_t *object = json_pack("{sI so sb sI sI}",
                               "number", (json_int_t)line->number,
                               "text", hutch__json_text(line->text, line->text_length),
                               "isMatch", line->is_match,
                               "textOffset", (json_int_t)line->text_offset,
                               "lineBytes", (json_int_t)line->line_bytes);
    /* clang-format on */
    if (line->is_match)
        hutch__json_merge(&object,
                          json_pack("{sI}", "matchOffset", (json_int_t)line->match_offset));
    json_t *file = json_array_get(found->files, json_array_size(found->files) - 1);
    if (json_array_append_new(json_object_get(file, "lines"), object) < 0)
        json_decref(HUTCH_TAKE(found->files));
}

static void set_summary(void *user_data, const hutch_search_summary *summary)
{
    struct found *found = user_data;
    found->summary = hutch__fields_build(summary_fields, summary);
}

static int search_files(struct request *request, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **globs = NULL;
    HUTCH_TRY(string_list_new(json_object_get(request->params, "globs"), &globs, err));
    HUTCH_CLEANUP(found_clear) struct found found = { .files = json_array() };
    const char *pattern = request_text(request, "pattern");
    hutch_search_options options = {
        .size = sizeof(options),
        .flags = request_flag(request, "literal", HUTCH_SEARCH_LITERAL) |
                 request_flag(request, "ignoreCase", HUTCH_SEARCH_IGNORE_CASE) |
                 request_flag(request, "includeIgnored", HUTCH_SEARCH_INCLUDE_IGNORED) |
                 request_flag(request, "allTypes", HUTCH_SEARCH_ALL_TYPES),
        .user = request_text(request, "user"),
        .cancel = request->cancel,
        .pattern = pattern,
        .globs = globs,
        .max_depth = request_number(request, "maxDepth"),
        .max_results = request_number(request, "maxResults"),
        .max_per_file = request_number(request, "maxPerFile"),
        .context_lines = request_number(request, "contextLines"),
        .max_line_bytes = request_number(request, "maxLineBytes"),
        .timeout_ms = request_number(request, "timeoutMs"),
        .on_file = pattern ? add_file_with_lines : add_entry,
        .on_line = add_line,
        .on_summary = set_summary,
        .user_data = &found,
    };
    HUTCH_TRY(hutch_file_search(request->sandbox, request_text(request, "path"), &options, err));
    HUTCH_TRY(request_add_result(request, json_pack("{sO}", "files", found.files), err));
    return request_add_result(request, HUTCH_TAKE(found.summary), err);
}

const struct method search_methods[] = {
    { .name = "file.search",
      .description = "Searches a file or a tree by content, by name, or by both.",
      .params = HUTCH_FIELDS(
          SANDBOX, PATH, USER,
          HUTCH_OPTIONAL("pattern", TEXT,
                         "A regular expression for single lines. Without it, entries are listed."),
          HUTCH_OPTIONAL("literal", BOOLEAN, "The pattern is plain text."),
          HUTCH_OPTIONAL("ignoreCase", BOOLEAN, "For the pattern, or else for the globs."),
          HUTCH_OPTIONAL("globs", ARRAY, "The last one that matches decides, and ! excludes.",
                         .items = HUTCH_FIELD_TEXT),
          HUTCH_OPTIONAL("includeIgnored", BOOLEAN, "Do not apply .gitignore files."),
          HUTCH_OPTIONAL("allTypes", BOOLEAN, "Also list directories, links and special files."),
          HUTCH_OPTIONAL("maxDepth", COUNT, "The directory's own entries have the depth 1."),
          HUTCH_OPTIONAL("maxResults", COUNT, "Matching lines, or entries. By default 1,000."),
          HUTCH_OPTIONAL("maxPerFile", COUNT, "The most matching lines of one file."),
          HUTCH_OPTIONAL("contextLines", COUNT, "Lines to add before and after each match."),
          HUTCH_OPTIONAL("maxLineBytes", COUNT, "Cut a longer line. By default 2,000."),
          HUTCH_OPTIONAL("timeoutMs", COUNT, "Fail with `deadline` after this long.")),
      .result = RESULT(HUTCH_REQUIRED("files", ARRAY, "Depth first, and sorted by name.",
                                      .shape = &found_file_shape),
                       HUTCH_INCLUDE(summary_fields)),
      .run = search_files },
    { 0 },
};
