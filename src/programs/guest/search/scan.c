#include "programs/guest/search/scan.h"

#include <fcntl.h>
#include <string.h>

#include "archive/tree.h"
#include "base/text.h"

enum {
    PIECE_SIZE = 64 << 10,
    /* A line and its context must fit in this. */
    WINDOW_MAX = 64 << 20,
    /* As for git, a file is binary if it has a NUL among this many first bytes. */
    BINARY_TEST_SIZE = 8000,
};

/* The offsets are in the scanner's window, and each is the start of a line. */
struct scan {
    struct scanner *scanner;
    const struct query *query;
    struct findings *findings;
    int fd;
    const char *name;
    bool is_at_end;
    bool has_failed;
    size_t searched; /* The lines before this have been searched. */
    size_t unsent;   /* No line from here on has been sent. */
    /* Lines are counted only when a number is needed. The line at `counted` has this number. */
    size_t counted;
    uint64_t counted_number;
    uint64_t last_sent_number;
    uint64_t after_lines_left;
    uint64_t match_count;
};

struct line {
    size_t start;
    size_t length; /* This leaves out the LF or CRLF. */
    size_t next;   /* The next line starts here. */
    bool has_carriage_return;
};

static struct line line_at(const struct scan *scan, size_t start)
{
    const struct hutch__buf *window = &scan->scanner->window;
    const char *text = window->data + start;
    const char *newline = memchr(text, '\n', window->length - start);
    size_t length = newline ? (size_t)(newline - text) : window->length - start;
    struct line line = { .start = start,
                         .length = length,
                         .next = start + length + (newline ? 1 : 0),
                         .has_carriage_return = length && text[length - 1] == '\r' };
    if (line.has_carriage_return)
        line.length--;
    return line;
}

/* Returns the start of the line that has the byte at `offset`, but nothing before `floor`. */
static size_t line_start(const struct scan *scan, size_t floor, size_t offset)
{
    const char *text = scan->scanner->window.data;
    const char *newline = memrchr(text + floor, '\n', offset - floor);
    return newline ? (size_t)(newline + 1 - text) : floor;
}

/* Returns where the unsent context before the line at `start` begins, and counts its lines. */
static size_t context_start(const struct scan *scan, size_t start, uint64_t *line_count)
{
    for (*line_count = 0; *line_count < scan->query->context_lines && start > scan->unsent;
         ++*line_count)
        start = line_start(scan, scan->unsent, start - 1);
    return start;
}

static uint64_t line_number(struct scan *scan, size_t start)
{
    const char *text = scan->scanner->window.data;
    scan->counted_number += count_bytes(text + scan->counted, start - scan->counted, '\n');
    scan->counted = start;
    return scan->counted_number;
}

/* Keeps `max_bytes` of a long line, with a quarter of them before the match, and splits no
 * character. */
static void cut_around_match(hutch_search_line *line, size_t max_bytes)
{
    size_t start = line->match_offset - HUTCH_MIN(line->match_offset, max_bytes / 4);
    if (line->match_offset < max_bytes / 2)
        start = 0;
    start = HUTCH_MIN(start, line->line_bytes - max_bytes);
    size_t end = start + max_bytes;
    while (start && start < line->match_offset && hutch__text_is_continuation(line->text[start]))
        start++;
    while (end < line->line_bytes && end > line->match_offset &&
           hutch__text_is_continuation(line->text[end]))
        end--;
    line->text += start;
    line->text_offset = start;
    line->text_length = end - start;
}

static void send_line(struct scan *scan, enum hutch__line_role role, struct line line,
                      size_t match_offset)
{
    hutch_search_line found = { .text = scan->scanner->window.data + line.start,
                                .text_length = line.length,
                                .number = ++scan->last_sent_number,
                                .line_bytes = line.length,
                                .match_offset = HUTCH_MIN(match_offset, line.length) };
    if (line.length > scan->query->max_line_bytes)
        cut_around_match(&found, scan->query->max_line_bytes);
    hutch__search_line_write(&scan->findings->frames, role, &found);
    scan->unsent = line.next;
}

static void send_context_after_match(struct scan *scan, size_t end)
{
    for (; scan->after_lines_left && scan->unsent < end; scan->after_lines_left--)
        send_line(scan, HUTCH_LINE_AFTER, line_at(scan, scan->unsent), 0);
}

static void send_match(struct scan *scan, struct line line, size_t match_offset)
{
    struct stat status;
    if (scan->match_count == 0 &&
        (fstat(scan->fd, &status) < 0 ||
         !hutch__tree_describe(&scan->findings->frames, AT_FDCWD, scan->name, &status))) {
        scan->has_failed = true;
        return;
    }
    send_context_after_match(scan, line.start);
    uint64_t before_count;
    scan->unsent = context_start(scan, line.start, &before_count);
    scan->last_sent_number = line_number(scan, line.start) - before_count - 1;
    while (scan->unsent < line.start)
        send_line(scan, HUTCH_LINE_BEFORE, line_at(scan, scan->unsent), 0);
    send_line(scan, HUTCH_LINE_MATCH, line, match_offset);
    scan->after_lines_left = scan->query->context_lines;
    scan->match_count++;
    scan->findings->result_count++;
}

static void try_line(struct scan *scan, struct line line)
{
    const struct pattern *pattern = scan->query->pattern;
    const char *text = scan->scanner->window.data + line.start;
    if (!prefilter_confirm(&pattern->prefilter, text, text + (line.next - line.start)))
        return;
    struct hutch__buf *scratch = &scan->scanner->scratch;
    size_t offset;
    enum match_result result = pattern_match(pattern, scratch, text, line.length, &offset);
    /* The CR of a CRLF is not part of the line, except for a pattern that looks for it. */
    if (result == MATCH_NONE && line.has_carriage_return && pattern->mentions_carriage_return)
        result = pattern_match(pattern, scratch, text, line.length + 1, &offset);
    if (result == MATCH_FOUND)
        send_match(scan, line, offset);
    else if (result == MATCH_OUT_OF_MEMORY)
        scan->has_failed = true;
}

static bool wants_more_matches(const struct scan *scan)
{
    const struct findings *findings = scan->findings;
    return !scan->has_failed && scan->match_count < scan->query->max_per_file &&
           !findings_exceed_limits(scan->query, findings->result_count, findings->frames.length);
}

/* Searches the whole lines before `end`. */
static void search_lines(struct scan *scan, size_t end)
{
    const char *text = scan->scanner->window.data;
    while (wants_more_matches(scan)) {
        const char *place =
            prefilter_find(&scan->query->pattern->prefilter, text + scan->searched, text + end);
        if (!place)
            break;
        struct line line = line_at(scan, line_start(scan, scan->searched, (size_t)(place - text)));
        try_line(scan, line);
        scan->searched = line.next;
    }
    scan->searched = end;
    send_context_after_match(scan, end);
}

/* Drops the lines that have been searched, except those that a later match may need as context. */
static void slide_window(struct scan *scan)
{
    uint64_t kept_count;
    size_t dropped = context_start(scan, scan->searched, &kept_count);
    line_number(scan, scan->searched);
    hutch__buf_consume(&scan->scanner->window, dropped);
    scan->searched -= dropped;
    scan->counted -= dropped;
    scan->unsent = 0;
}

/* Returns how many bytes it has added to the window. */
static size_t read_piece(struct scan *scan)
{
    struct hutch__buf *window = &scan->scanner->window;
    char *room = window->length < WINDOW_MAX
                     ? hutch__buf_reserve(window, PIECE_SIZE + PREFILTER_PADDING)
                     : NULL;
    size_t length = 0;
    while (room && length < PIECE_SIZE && !scan->is_at_end) {
        ssize_t got = read(scan->fd, room + length, PIECE_SIZE - length);
        if (got < 0)
            break;
        length += (size_t)got;
        scan->is_at_end = got == 0;
    }
    scan->has_failed = length < PIECE_SIZE && !scan->is_at_end;
    if (room)
        hutch__buf_commit(window, length);
    return length;
}

static void search_text(struct scan *scan)
{
    struct hutch__buf *window = &scan->scanner->window;
    size_t mark_length = strlen(HUTCH_BOM);
    if (window->length >= mark_length && memcmp(window->data, HUTCH_BOM, mark_length) == 0) {
        scan->searched = mark_length;
        scan->unsent = mark_length;
    }
    for (size_t added = window->length; !scan->has_failed; added = read_piece(scan)) {
        if (scan->is_at_end) {
            search_lines(scan, window->length);
            return;
        }
        const char *last_newline = memrchr(window->data + window->length - added, '\n', added);
        if (!last_newline)
            continue;
        search_lines(scan, (size_t)(last_newline + 1 - window->data));
        if (scan->has_failed || (!wants_more_matches(scan) && !scan->after_lines_left))
            return;
        slide_window(scan);
    }
}

void scan_file(struct scanner *scanner, int fd, const char *name, struct findings *findings)
{
    struct scan scan = { .scanner = scanner,
                         .query = scanner->query,
                         .findings = findings,
                         .fd = fd,
                         .name = name,
                         .counted_number = 1 };
    struct hutch__buf *window = &scanner->window;
    size_t length = read_piece(&scan);
    bool is_binary = count_bytes(window->data, HUTCH_MIN(length, BINARY_TEST_SIZE), '\0') > 0;
    if (!is_binary)
        search_text(&scan);
    if (is_binary)
        findings->counts.binary_files++;
    else if (scan.has_failed)
        findings->counts.unreadable_entries++;
    else
        findings->counts.searched_files++;
    hutch__buf_consume(window, window->length);
    /* A buffer that has failed to grow would otherwise fail for every later file too. */
    if (scan.has_failed) {
        hutch__buf_clear(window);
        hutch__buf_clear(&scanner->scratch);
    }
}
