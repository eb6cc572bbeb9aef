/* The tools that read, write and edit a file. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ops/file.h"
#include "workspace/tool.h"

enum {
    DEFAULT_SHOWN_LINES = 2000,
    SHOWN_BYTES_MAX = 50000,
    READ_CHUNK = 4 << 20,
    FIRST_CHUNK = 128 << 10,
    EDITED_BYTES_MAX = 16 << 20,
    EDIT_ATTEMPTS_MAX = 50,
};

#define PATH                                                                                       \
    HUTCH_REQUIRED("path", TEXT, "In the sandbox. A relative one starts at the working directory.")

static void append_bytes(void *buf, const void *bytes, size_t length)
{
    hutch__buf_append(buf, bytes, length);
}

static int read_range(const struct hutch__tool_call *call, uint64_t offset, uint64_t length,
                      struct hutch__buf *out, hutch_error **err)
{
    hutch_file_options options = { .size = sizeof(options),
                                   .cancel = call->options.cancel,
                                   .offset = offset,
                                   .length = length,
                                   .user_data = out };
    HUTCH_TRY(hutch_file_read(call->sandbox, hutch__json_string(call->arguments, "path"),
                              append_bytes, &options, err));
    return out->failed ? hutch__fail_memory(err) : 0;
}

/* Returns how many bytes the first *count lines take, or `length` if the text has fewer lines.
 * Each line end that is found lowers *count by one. */
static size_t measure_lines(const char *text, size_t length, uint64_t *count)
{
    size_t end = 0;
    for (; *count > 0; (*count)--) {
        const char *newline = memchr(text + end, '\n', length - end);
        if (!newline)
            return length;
        end = (size_t)(newline + 1 - text);
    }
    return end;
}

/* Reads the file into `out`, starting at line number `line`, until the file ends or `out` has more
 * than SHOWN_BYTES_MAX. */
static int read_from_line(const struct hutch__tool_call *call, uint64_t line,
                          struct hutch__buf *out, hutch_error **err)
{
    uint64_t lines_to_skip = line - 1;
    uint64_t offset = 0;
    uint64_t wanted = FIRST_CHUNK;
    while (out->length <= SHOWN_BYTES_MAX) {
        size_t before = out->length;
        HUTCH_TRY(read_range(call, offset, wanted, out, err));
        bool ended = out->length - before < wanted;
        hutch__buf_consume(out, measure_lines(hutch__buf_text(out), out->length, &lines_to_skip));
        if (ended)
            break;
        offset += wanted;
        wanted = READ_CHUNK;
    }
    if (line > 1 && !out->length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file has no line %" PRIu64 "; give a smaller offset", line);
    return 0;
}

static int read_file(struct hutch__tool_call *call, hutch_error **err)
{
    uint64_t first_line = hutch__field_number(call->arguments, "offset");
    uint64_t limit = hutch__field_number(call->arguments, "limit");
    if (!first_line)
        first_line = 1;
    if (!limit)
        limit = DEFAULT_SHOWN_LINES;
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    HUTCH_TRY(read_from_line(call, first_line, &content, err));
    const char *text = hutch__buf_text(&content);
    uint64_t lines_left = limit;
    size_t length = measure_lines(text, HUTCH_MIN(content.length, SHOWN_BYTES_MAX), &lines_left);
    bool has_more = length < content.length;
    /* The model is shown only whole lines, unless the first one alone is too long. */
    bool cuts_line = has_more && lines_left == limit;
    if (cuts_line) {
        length -= hutch__text_incomplete_length(text, length);
    } else if (has_more) {
        while (text[length - 1] != '\n')
            length--;
    }
    if (memchr(text, '\0', length))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file is binary, or in UTF-16; look at it with a command such as "
                           "od, file or iconv");
    uint64_t next_line = cuts_line ? first_line + 1 : first_line + (limit - lines_left);
    hutch__buf_append(&call->text, text, length);
    if (!length)
        hutch__tool_print(call, "[The file is empty]");
    if (cuts_line)
        hutch__tool_print(call,
                          "[Line %" PRIu64 " is cut here; a command such as cut can show its rest]",
                          first_line);
    if (has_more)
        hutch__tool_print(call,
                          "[Lines %" PRIu64 " to %" PRIu64 ". For more, give offset %" PRIu64 "]",
                          first_line, next_line - 1, next_line);
    call->fields =
        json_pack("{so sb}", "content", hutch__json_text(text, length), "truncated", has_more);
    if (has_more)
        hutch__json_merge(&call->fields, json_pack("{sI}", "nextOffset", (json_int_t)next_line));
    return 0;
}

static const struct hutch__tool read_file_tool = {
    .public = { .name = "read_file",
                .title = "Read a file",
                .description = "Read a text file of the sandbox. One call gives at most 50,000 "
                               "bytes, and says where to go "
                               "on.",
                .read_only = true,
                .idempotent = true },
    .input = HUTCH_FIELDS(
        PATH, HUTCH_OPTIONAL("offset", COUNT, "The first line to show, counted from 1."),
        HUTCH_OPTIONAL("limit", COUNT, "How many lines to show. By default 2000.")),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("content", STRING, NULL),
                           HUTCH_OPTIONAL("truncated", BOOLEAN, NULL),
                           HUTCH_OPTIONAL("nextOffset", COUNT, NULL)),
    .run = read_file,
};

static int write_file(struct hutch__tool_call *call, hutch_error **err)
{
    const json_t *content = json_object_get(call->arguments, "content");
    hutch_file_options options = { .size = sizeof(options), .cancel = call->options.cancel };
    HUTCH_TRY(hutch_file_write(call->sandbox, hutch__json_string(call->arguments, "path"),
                               json_string_value(content), json_string_length(content), &options,
                               err));
    hutch__tool_print(call, "Wrote %zu bytes.", json_string_length(content));
    call->fields = json_pack("{sI}", "bytes", (json_int_t)json_string_length(content));
    return 0;
}

static const struct hutch__tool write_file_tool = {
    .public = { .name = "write_file",
                .title = "Write a file",
                .description = "Create a file in the sandbox, or replace all of one. Missing "
                               "directories are made. To "
                               "change a part, use edit_file.",
                .idempotent = true },
    .input = HUTCH_FIELDS(PATH, HUTCH_REQUIRED("content", STRING, "The whole text of the file.")),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("bytes", COUNT, NULL)),
    .run = write_file,
};

/* A model writes line ends as \n even if the file has \r\n, so its text may need converting. */
static void copy_with_line_ends(const json_t *text, bool with_crlf, struct hutch__buf *out)
{
    const char *bytes = json_string_value(text);
    for (size_t i = 0; i < json_string_length(text); i++) {
        if (with_crlf && bytes[i] == '\n' && (!i || bytes[i - 1] != '\r'))
            hutch__buf_append(out, "\r", 1);
        hutch__buf_append(out, bytes + i, 1);
    }
}

/* Copies `content` to `out`, replacing each old_string with new_string. Returns the number of
 * replacements. */
static size_t replace_text(const struct hutch__tool_call *call, const struct hutch__buf *content,
                           bool with_crlf, struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf old = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf new = { 0 };
    copy_with_line_ends(json_object_get(call->arguments, "old_string"), with_crlf, &old);
    copy_with_line_ends(json_object_get(call->arguments, "new_string"), with_crlf, &new);
    hutch__buf_consume(out, out->length);
    if (old.failed || new.failed)
        out->failed = true;
    size_t count = 0;
    const char *rest = hutch__buf_text(content);
    const char *end = rest + content->length;
    while (old.length) {
        const char *found = memmem(rest, (size_t)(end - rest), old.data, old.length);
        if (!found)
            break;
        count++;
        /* A result that is over the limit will be refused, so it need not grow any further. */
        if (out->length <= EDITED_BYTES_MAX) {
            hutch__buf_append(out, rest, (size_t)(found - rest));
            hutch__buf_append(out, new.data, new.length);
        }
        rest = found + old.length;
    }
    hutch__buf_append(out, rest, (size_t)(end - rest));
    return count;
}

static int edit_once(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf edited = { 0 };
    HUTCH_TRY(read_range(call, 0, EDITED_BYTES_MAX + 1, &content, err));
    /* The first line shows which line ends the file uses. A file can mix both kinds, so the other
     * kind is tried if nothing matches. */
    const char *newline = memchr(hutch__buf_text(&content), '\n', content.length);
    bool has_crlf = newline && newline > content.data && newline[-1] == '\r';
    size_t count = replace_text(call, &content, has_crlf, &edited);
    if (!count)
        count = replace_text(call, &content, !has_crlf, &edited);
    if (content.length > EDITED_BYTES_MAX || edited.length > EDITED_BYTES_MAX)
        return hutch__fail(
            err, HUTCH_ELIMIT,
            "the file is, or would be, over 16 MiB; edit it with a command such as sed");
    if (edited.failed)
        return hutch__fail_memory(err);
    if (!count)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "old_string is not in the file; read it again, and copy the text "
                           "exactly, with its white space");
    if (count > 1 && !hutch__json_flag(call->arguments, "replace_all"))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "old_string occurs %zu times; add the lines around it, or set replace_all", count);
    HUTCH_TRY(hutch__file_edit(call->sandbox, hutch__json_string(call->arguments, "path"), &content,
                               &edited, call->options.cancel, err));
    hutch__tool_print(call, "Replaced %zu occurrence%s.", count, count == 1 ? "" : "s");
    call->fields = json_pack("{sI}", "replacements", (json_int_t)count);
    return 0;
}

/* If the file changes between the read and the write, the edit is repeated on the new content. */
static int edit_with_retries(struct hutch__tool_call *call, hutch_error **err)
{
    for (int attempt = 0; attempt < EDIT_ATTEMPTS_MAX; attempt++) {
        int r = edit_once(call, err);
        if (r != HUTCH_ECONFLICT)
            return r;
        hutch__error_clear(err);
    }
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "another process keeps changing the file, so it was not edited; try again "
                       "when that process has finished");
}

static int edit_file(struct hutch__tool_call *call, hutch_error **err)
{
    if (!json_string_length(json_object_get(call->arguments, "old_string")))
        return hutch__fail(err, HUTCH_EINVALID,
                           "old_string is empty; to make a file, use write_file");
    if (json_equal(json_object_get(call->arguments, "old_string"),
                   json_object_get(call->arguments, "new_string")))
        return hutch__fail(err, HUTCH_EINVALID,
                           "new_string is the same as old_string, so nothing would change");
    pthread_mutex_lock(&call->workspace->edit_mutex);
    int r = edit_with_retries(call, err);
    pthread_mutex_unlock(&call->workspace->edit_mutex);
    return r;
}

static const struct hutch__tool edit_file_tool = {
    .public = { .name = "edit_file",
                .title = "Edit a file",
                .description = "Replace exact text in a file of the sandbox. The text must occur "
                               "once, unless replace_all "
                               "is set." },
    .input = HUTCH_FIELDS(
        PATH, HUTCH_REQUIRED("old_string", STRING, "The text to find, with its white space."),
        HUTCH_REQUIRED("new_string", STRING, "What takes its place."),
        HUTCH_OPTIONAL("replace_all", BOOLEAN, "Replace every occurrence.")),
    .output = HUTCH_FIELDS(HUTCH_OPTIONAL("replacements", COUNT, NULL)),
    .run = edit_file,
};

const struct hutch__tool *const hutch__file_tools[] = {
    &read_file_tool,
    &write_file_tool,
    &edit_file_tool,
    NULL,
};
