#include "programs/git/texts.h"

#include <git2.h>
#include <string.h>

#include "wire/git.h"

static int append_header(const git_diff_delta *delta, const git_diff_hunk *hunk, void *out)
{
    (void)delta;
    hutch__buf_append(out, hunk->header, hunk->header_len);
    return 0;
}

static int append_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                       const git_diff_line *line, void *out)
{
    (void)delta;
    (void)hunk;
    /* The other origins are those of the notice "No newline at end of file", which has no sign. */
    if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION ||
        line->origin == GIT_DIFF_LINE_DELETION)
        hutch__buf_append(out, &line->origin, 1);
    hutch__buf_append(out, line->content, line->content_len);
    return 0;
}

int hutch__git_serve_hunks(struct hutch__reader *in, struct hutch__buf *out, hutch_error **err)
{
    const char *old = hutch__read_string(in);
    const char *new = hutch__read_string(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
    if (git_diff_buffers(old, strlen(old), NULL, new, strlen(new), NULL, &options, NULL, NULL,
                         append_header, append_line, out) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot compare the texts");
    return 0;
}

struct content {
    const void *bytes; /* NULL if the file does not exist */
    size_t size;
};

static struct content read_content(struct hutch__reader *in)
{
    bool exists = hutch__read_u8(in);
    uint32_t size = hutch__read_u32(in);
    const void *bytes = hutch__read_bytes(in, size);
    return (struct content){ .bytes = exists ? bytes : NULL, .size = size };
}

static void free_patch(git_patch **patch)
{
    git_patch_free(*patch);
}

int hutch__git_serve_binary_patch(struct hutch__reader *in, struct hutch__buf *out,
                                  hutch_error **err)
{
    struct content old = read_content(in);
    struct content new = read_content(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY;
    HUTCH_CLEANUP(free_patch) git_patch *patch = NULL;
    HUTCH_CLEANUP(git_buf_dispose) git_buf text = { 0 };
    if (git_patch_from_buffers(&patch, old.bytes, old.size, "file", new.bytes, new.size, "file",
                               &options) < 0 ||
        git_patch_to_buf(&text, patch) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot compare the files");
    /* The library writes the header, with the real names and modes. */
    const char *body = strstr(text.ptr, "GIT binary patch\n");
    if (!body)
        return hutch__fail(err, HUTCH_ESYSTEM, "libgit2 has made no binary patch");
    const git_diff_delta *delta = git_patch_get_delta(patch);
    hutch__buf_printf(out, "index %s..", git_oid_tostr_s(&delta->old_file.id));
    hutch__buf_printf(out, "%s\n%s", git_oid_tostr_s(&delta->new_file.id), body);
    return 0;
}

struct merge {
    git_merge_file_input base;
    git_merge_file_input host;
    git_merge_file_input sandbox;
};

static git_merge_file_input read_input(struct hutch__reader *in)
{
    const char *text = hutch__read_string(in);
    return (git_merge_file_input){ .version = GIT_MERGE_FILE_INPUT_VERSION,
                                   .ptr = text,
                                   .size = strlen(text) };
}

static int run_merge(const struct merge *merge, git_merge_file_favor_t favor,
                     git_merge_file_result *result, hutch_error **err)
{
    git_merge_file_options options = { .version = GIT_MERGE_FILE_OPTIONS_VERSION,
                                       .our_label = "host",
                                       .their_label = "sandbox",
                                       .favor = favor };
    if (git_merge_file(result, &merge->base, &merge->host, &merge->sandbox, &options) < 0)
        return hutch__git_fail(err, HUTCH_ESYSTEM, "cannot merge the texts");
    return 0;
}

int hutch__git_serve_merge(struct hutch__reader *in, struct hutch__buf *out, hutch_error **err)
{
    struct merge merge;
    merge.base = read_input(in);
    merge.host = read_input(in);
    merge.sandbox = read_input(in);
    uint8_t favor = hutch__read_u8(in);
    HUTCH_TRY(hutch__git_check_fields(in, err));

    /* A merge that favors a side reports no conflict, so the first merge favors neither. */
    HUTCH_CLEANUP(git_merge_file_result_free) git_merge_file_result result = { 0 };
    HUTCH_TRY(run_merge(&merge, GIT_MERGE_FILE_FAVOR_NORMAL, &result, err));
    bool has_conflict = !result.automergeable;
    if (has_conflict && favor != HUTCH_GIT_FAVOR_NEITHER) {
        git_merge_file_result_free(&result);
        result = (git_merge_file_result){ 0 };
        git_merge_file_favor_t side =
            favor == HUTCH_GIT_FAVOR_HOST ? GIT_MERGE_FILE_FAVOR_OURS : GIT_MERGE_FILE_FAVOR_THEIRS;
        HUTCH_TRY(run_merge(&merge, side, &result, err));
    }
    hutch__write_u8(out, has_conflict);
    if (result.len)
        hutch__buf_append(out, result.ptr, result.len);
    return 0;
}
