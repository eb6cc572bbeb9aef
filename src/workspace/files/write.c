/* The content is written exactly as it is given, because a program relies on that, and so does a
 * model that rewrites a script to rid it of CRs. The answer then says how the file's format has
 * changed. With `keep_format`, the content takes the format of the file instead. */
#include "workspace/files/write.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/files/content.h"
#include "workspace/files/document.h"
#include "workspace/files/path_hint.h"

enum {
    /* This much of the old file is looked at, which is more than a model writes in one call. */
    INSPECTED_BYTES_MAX = 1 << 20,
    PARENTS_MAX = 32,
};

struct format {
    struct hutch__content_kind kind;
    enum hutch__line_end usual_end; /* HUTCH_END_NONE if there is no line end */
};

struct old_file {
    enum { OLD_MISSING, OLD_UNREADABLE, OLD_READ } state;
    struct format format;
    uint64_t controls; /* the control characters that it has, unless it has their symbols too */
};

static int find_format(const struct hutch__buf *content, bool is_whole, struct format *out,
                       hutch_error **err)
{
    HUTCH_TRY(hutch__content_inspect(content, is_whole, &out->kind, err));
    HUTCH_AUTO_DOCUMENT document = { 0 };
    if (!hutch__document_parse(&document, content->data,
                               HUTCH_MIN(content->length, INSPECTED_BYTES_MAX),
                               out->kind.cr_ends_lines))
        return hutch__fail_memory(err);
    out->usual_end = HUTCH_END_NONE;
    for (enum hutch__line_end end = HUTCH_END_LF; end < HUTCH_END_NONE; end++) {
        if (hutch__document_count_ends(&document, end) >
            hutch__document_count_ends(&document, out->usual_end))
            out->usual_end = end;
    }
    return 0;
}

static int inspect_old_file(const struct hutch__tool_call *call, struct old_file *out,
                            hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf start = { 0 };
    int r = hutch__content_read(call, 0, INSPECTED_BYTES_MAX, &start, err);
    if (r >= 0) {
        out->state = OLD_READ;
        out->controls =
            hutch__content_controls(&start, false) & ~hutch__content_controls(&start, true);
        return find_format(&start, start.length < INSPECTED_BYTES_MAX, &out->format, err);
    }
    /* If the fault lies with the path, the write may still succeed, or has the better message. */
    if (r != HUTCH_ENOT_FOUND && r != HUTCH_EDENIED && !hutch_error_reason(*err))
        return r;
    out->state = r == HUTCH_ENOT_FOUND ? OLD_MISSING : OLD_UNREADABLE;
    hutch__error_clear(err);
    return 0;
}

static bool is_other_encoding(const struct hutch__content_kind *kind)
{
    return !kind->is_utf8 && !kind->is_binary && !kind->wide_encoding;
}

/* A model that has read such a file holds U+FFFD in the place of its other characters. */
static int refuse_lost_characters(const struct old_file *old, const struct hutch__buf *content,
                                  hutch_error **err)
{
    if (old->state != OLD_READ || !is_other_encoding(&old->format.kind) ||
        !memmem(hutch__buf_text(content), content->length, HUTCH_REPLACEMENT_CHARACTER,
                strlen(HUTCH_REPLACEMENT_CHARACTER)))
        return 0;
    return hutch__fail(err, HUTCH_EINVALID,
                       "the file is not UTF-8, and the content has U+FFFD, so the characters that "
                       "this stands for would be lost; use edit_file, convert the file with iconv "
                       "first, or remove the file if you mean to lose them");
}

/* Gives `content` the byte order mark and the usual line end of the old file. */
static int convert(const struct hutch__tool_call *call, const struct old_file *old,
                   struct hutch__buf *content, hutch_error **err)
{
    if (old->state == OLD_UNREADABLE)
        return hutch__fail(err, HUTCH_EDENIED,
                           "the file cannot be read, so its format is unknown; leave out "
                           "keep_format");
    const struct format *format = &old->format;
    HUTCH_TRY(hutch__content_require_text(call, &format->kind, err));
    if (!format->kind.is_utf8 && !hutch__is_ascii(content->data, content->length))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file is not UTF-8, and keep_format cannot convert text into an "
                           "unknown encoding; leave it out, and convert the result with iconv");
    HUTCH_AUTO_DOCUMENT document = { 0 };
    if (!hutch__document_parse(&document, content->data, content->length, false))
        return hutch__fail_memory(err);
    if (format->usual_end != HUTCH_END_NONE)
        memset(document.ends.data, (int)format->usual_end, document.ends.length);
    hutch__buf_consume(content, content->length);
    if (!hutch__text_starts_with(document.text.data, HUTCH_BOM))
        hutch__buf_append(content, HUTCH_BOM, format->kind.bom_length);
    hutch__document_save(&document, content);
    return content->failed ? hutch__fail_memory(err) : 0;
}

static void remark_on_format(struct hutch__tool_call *call, const struct format *old,
                             const struct format *new)
{
    if (old->kind.wide_encoding || old->kind.is_binary) {
        hutch__tool_print(call, "[The file was %s, and is now UTF-8]",
                          old->kind.wide_encoding ? old->kind.wide_encoding : "binary");
        return;
    }
    if (!old->kind.is_utf8)
        hutch__tool_print(call, "[The file was not UTF-8, and now is. If it must have its old "
                                "encoding, convert it with iconv]");
    if (old->kind.bom_length && !new->kind.bom_length)
        hutch__tool_print(call, "[The file began with a byte order mark, and now does not. To get "
                                "it back, put \\ufeff before the first line with edit_file]");
    if (old->usual_end == new->usual_end || old->usual_end == HUTCH_END_NONE ||
        new->usual_end == HUTCH_END_NONE)
        return;
    hutch__tool_print(call, "[Its lines ended in %s, and now end in %s, so every line has changed",
                      hutch__line_end_name(old->usual_end), hutch__line_end_name(new->usual_end));
    if (new->usual_end == HUTCH_END_LF)
        hutch__buf_printf(&call->text,
                          ". To undo that, replace all \\n with %s with edit_file. keep_format "
                          "avoids it",
                          old->usual_end == HUTCH_END_CRLF ? "\\r\\n" : "\\r");
    hutch__buf_printf(&call->text, "]");
}

/* Returns the length of the start of `path` that names its first missing directory, or 0. */
static size_t find_missing_directory(const struct hutch__tool_call *call, char *path)
{
    size_t missing_length = 0;
    int parent_count = 0;
    for (size_t length = strlen(path) - 1; length > 0 && parent_count < PARENTS_MAX; length--) {
        if (path[length] != '/')
            continue;
        path[length] = '\0';
        bool exists = hutch__path_type(call, path) != 0;
        path[length] = '/';
        if (exists)
            break;
        missing_length = length;
        parent_count++;
    }
    return missing_length;
}

/* A new directory is often a sign of a wrong path, such as one of the host. `path` is in full. */
static void remark_on_directories(struct hutch__tool_call *call, const char *path,
                                  size_t missing_length)
{
    const char *name = strrchr(path, '/') + 1;
    int parent_length = (int)(name - 1 - path);
    HUTCH_AUTO_BUF struct hutch__buf remark = { 0 };
    hutch__buf_printf(&remark, "Made the directory %.*s", (int)missing_length, path);
    if ((size_t)parent_length > missing_length)
        hutch__buf_printf(&remark, " and those below it");
    const char *working_dir = hutch_sandbox_working_dir(call->sandbox);
    if (*path == '/' && !hutch__path_within(path, working_dir)) {
        hutch__buf_printf(&remark, ", outside the working directory %s", working_dir);
        HUTCH_AUTO_FREE char *parent = strndup(path, (size_t)parent_length);
        HUTCH_AUTO_FREE char *twin = parent ? hutch__path_find_end(call, parent) : NULL;
        hutch__buf_printf(&remark,
                          ". A path of the host does not reach the project; if you meant its file, "
                          "write a path such as %s/%s",
                          twin ? twin : working_dir, name);
    }
    HUTCH_AUTO_FREE char *printable = hutch__text_printable(hutch__buf_text(&remark));
    if (printable && !remark.failed)
        hutch__tool_print(call, "[%s]", printable);
    else
        call->text.failed = true;
}

static int save(const struct hutch__tool_call *call, const char *path,
                const struct hutch__buf *content, hutch_error **err)
{
    hutch_file_options options = { .size = sizeof(options), .cancel = call->options.cancel };
    if (!hutch_review_begin_step(call->sandbox))
        return hutch_file_write(call->sandbox, path, content->data, content->length, &options, err);
    pthread_mutex_lock(&call->workspace->edit_mutex);
    int r = hutch_file_write(call->sandbox, path, content->data, content->length, &options, err);
    hutch__tool_end_step(call, "write_file", path);
    pthread_mutex_unlock(&call->workspace->edit_mutex);
    return r;
}

int hutch__tool_write_file(struct hutch__tool_call *call, hutch_error **err)
{
    const char *path = hutch__json_string(call->arguments, "path");
    const json_t *given = json_object_get(call->arguments, "content");
    struct old_file old = { 0 };
    HUTCH_TRY(inspect_old_file(call, &old, err));
    HUTCH_AUTO_FREE char *full_path = hutch__path_in_full(call, path);
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    hutch__buf_append(&content, json_string_value(given), json_string_length(given));
    if (!full_path || content.failed)
        return hutch__fail_memory(err);
    HUTCH_TRY(refuse_lost_characters(&old, &content, err));
    if (old.state != OLD_MISSING && hutch__json_flag(call->arguments, "keep_format"))
        HUTCH_TRY(convert(call, &old, &content, err));
    struct format format = { 0 };
    if (old.state == OLD_READ)
        HUTCH_TRY(find_format(&content, true, &format, err));
    size_t missing_length = old.state == OLD_MISSING ? find_missing_directory(call, full_path) : 0;

    HUTCH_TRY(save(call, path, &content, err));
    hutch__tool_print(call, "%s the file. Wrote %zu bytes.",
                      old.state == OLD_MISSING ? "Created" : "Replaced", content.length);
    if (old.state == OLD_READ)
        remark_on_format(call, &old.format, &format);
    if (old.controls & hutch__content_controls(&content, true))
        hutch__tool_print(
            call, "[The file had control characters, and now has the symbols that read_file shows "
                  "for them. If you meant the characters, write them as escapes such as \\u001b]");
    if (missing_length)
        remark_on_directories(call, full_path, missing_length);
    hutch__path_print_if_outside_shell(call, path);
    call->fields = json_pack("{sI sb}", "bytes", (json_int_t)content.length, "created",
                             old.state == OLD_MISSING);
    return 0;
}
