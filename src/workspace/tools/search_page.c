#include "workspace/tools/search_page.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

enum {
    SHOWN_LINES_MAX = 200,
    SHOWN_FILES_MAX = 500,
};

static void empty(struct hutch__buf *buf)
{
    hutch__buf_consume(buf, buf->length);
}

static void set_path(struct hutch__search_page *page, const char *name)
{
    const char *directory = page->searched_path;
    empty(&page->path);
    if (!*name) {
        hutch__buf_printf(&page->path, "%s", directory);
    } else if (hutch__text_is_one_of(directory, ".", "./", NULL)) {
        hutch__buf_printf(&page->path, "%s%s", hutch__path_after_home(name) ? "./" : "", name);
    } else {
        hutch__buf_printf(&page->path, "%s%s%s", directory,
                          hutch__text_ends_with(directory, "/") ? "" : "/", name);
    }
}

static void append_path(struct hutch__buf *out, const struct hutch__search_page *page)
{
    HUTCH_AUTO_FREE char *printable = hutch__text_printable(hutch__buf_text(&page->path));
    if (printable)
        hutch__text_append_utf8(out, printable, strlen(printable));
    else
        out->failed = true;
}

/* Adds `block` to the text if it fits. Once one does not, the page is full. */
static bool show(struct hutch__search_page *page, const struct hutch__buf *block)
{
    if (block->failed)
        page->text.failed = true;
    if (page->text.length + block->length > HUTCH_TOOL_CONTENT_MAX)
        page->is_full = true;
    if (!page->is_full)
        hutch__buf_append(&page->text, block->data, block->length);
    return !page->is_full;
}

/* Counts a result, and returns whether it belongs on the page. */
static bool count_result(struct hutch__search_page *page)
{
    page->result_count++;
    if (page->shown_count == (page->shows_lines ? SHOWN_LINES_MAX : SHOWN_FILES_MAX))
        page->is_full = true;
    return page->result_count > page->offset && !page->is_full;
}

static json_t *path_fields(const struct hutch__search_page *page)
{
    return json_pack("{so}", "path",
                     hutch__json_text(hutch__buf_text(&page->path), page->path.length));
}

static void add_file(void *user_data, const hutch_file *file)
{
    struct hutch__search_page *page = user_data;
    set_path(page, file->name);
    empty(&page->pending);
    page->file_count++;
    page->last_shown_number = 0;
    page->context_end = 0;
    if (page->shows_lines || !count_result(page))
        return;
    HUTCH_AUTO_BUF struct hutch__buf block = { 0 };
    append_path(&block, page);
    hutch__buf_printf(&block, "%s\n", file->type == HUTCH_TYPE_DIRECTORY ? "/" : "");
    if (!show(page, &block))
        return;
    page->shown_count++;
    hutch__json_append(&page->results, path_fields(page));
}

/* Writes the line as grep does, with a colon after the number of a match, and else a hyphen. */
static void append_line(struct hutch__buf *out, const hutch_search_line *line)
{
    hutch__buf_printf(out, "%" PRIu64 "%c", line->number, line->is_match ? ':' : '-');
    if (line->text_offset)
        hutch__buf_printf(out, "[%" PRIu64 " bytes cut]", line->text_offset);
    /* A NUL would end the text of the result. */
    for (size_t at = 0; at < line->text_length; at++) {
        size_t length = strnlen(line->text + at, line->text_length - at);
        hutch__text_append_utf8(out, line->text + at, length);
        at += length;
        if (at < line->text_length)
            hutch__buf_printf(out, "\\0");
    }
    uint64_t rest = line->line_bytes - line->text_offset - line->text_length;
    if (rest)
        hutch__buf_printf(out, "[%" PRIu64 " bytes cut]", rest);
    hutch__buf_printf(out, "\n");
}

static void add_context(struct hutch__search_page *page, const hutch_search_line *line)
{
    if (page->is_full)
        return;
    if (line->number <= page->context_end) {
        HUTCH_AUTO_BUF struct hutch__buf block = { 0 };
        append_line(&block, line);
        show(page, &block);
        page->last_shown_number = line->number;
        return;
    }
    /* Lines before a gap follow a match that was skipped. */
    if (!page->pending.length || line->number != page->last_pending_number + 1) {
        empty(&page->pending);
        page->first_pending_number = line->number;
    }
    page->last_pending_number = line->number;
    append_line(&page->pending, line);
}

static void add_match(struct hutch__search_page *page, const hutch_search_line *line)
{
    HUTCH_AUTO_BUF struct hutch__buf block = { 0 };
    /* The first result must fit, or else no offset would ever lead past it. */
    if (page->shown_count == 0 && page->pending.length > HUTCH_TOOL_CONTENT_MAX / 2) {
        empty(&page->pending);
        hutch__buf_printf(&block, "[The lines before the first match did not fit]\n");
    }
    uint64_t first_number = page->pending.length ? page->first_pending_number : line->number;
    if (!page->last_shown_number) {
        hutch__buf_printf(&block, "%s", page->shown_count ? "\n" : "");
        append_path(&block, page);
        hutch__buf_printf(&block, "\n");
    } else if (page->context_lines && first_number > page->last_shown_number + 1) {
        hutch__buf_printf(&block, "--\n");
    }
    hutch__buf_append(&block, page->pending.data, page->pending.length);
    append_line(&block, line);
    if (!show(page, &block))
        return;
    page->shown_count++;
    page->last_shown_number = line->number;
    page->context_end = line->number + page->context_lines;
    json_t *fields = path_fields(page);
    hutch__json_merge(&fields, json_pack("{sI so}", "line", (json_int_t)line->number, "text",
                                         hutch__json_text(line->text, line->text_length)));
    hutch__json_append(&page->results, fields);
}

static void add_line(void *user_data, const hutch_search_line *line)
{
    struct hutch__search_page *page = user_data;
    if (!line->is_match) {
        add_context(page, line);
        return;
    }
    if (count_result(page))
        add_match(page, line);
    empty(&page->pending);
}

static void set_summary(void *user_data, const hutch_search_summary *summary)
{
    struct hutch__search_page *page = user_data;
    page->summary = *summary;
}

void hutch__search_page_attach(struct hutch__search_page *page, hutch_search_options *options)
{
    if (!page->results)
        page->results = json_array();
    options->on_file = add_file;
    options->on_line = page->shows_lines ? add_line : NULL;
    options->on_summary = set_summary;
    options->user_data = page;
}

bool hutch__search_page_has_failed(const struct hutch__search_page *page)
{
    return page->text.failed || page->path.failed || page->pending.failed || !page->results;
}

void hutch__search_page_clear(struct hutch__search_page *page)
{
    hutch__buf_clear(&page->text);
    hutch__buf_clear(&page->path);
    hutch__buf_clear(&page->pending);
    json_decref(page->results);
}
