#include "programs/guest/search/findings.h"

#include "base/fd.h"

bool findings_exceed_limits(const struct query *query, uint64_t result_count, uint64_t bytes)
{
    return result_count > query->max_results || bytes >= HUTCH_SEARCH_OUTPUT_MAX;
}

/* Counts the results among the frames that are within the limits, and returns their length. */
static size_t take_within_limits(struct report *report, const struct hutch__buf *frames)
{
    struct hutch__reader in = { .next = frames->data, .left = frames->length };
    size_t length = 0;
    struct hutch__frame frame;
    while (hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK) {
        bool is_line = frame.type == HUTCH_FRAME_DATA;
        /* Any other frame is a further result, or leads up to one. */
        bool belongs_to_last_result = is_line && frame.channel == HUTCH_LINE_AFTER;
        if (report->sent_bytes + length >= HUTCH_SEARCH_OUTPUT_MAX ||
            (report->result_count == report->query->max_results && !belongs_to_last_result))
            break;
        if (is_line ? frame.channel == HUTCH_LINE_MATCH : !report->query->pattern)
            report->result_count++;
        length = frames->length - in.left;
    }
    return length;
}

static void send_bytes(struct report *report, const struct hutch__buf *frames, size_t length)
{
    if (frames->failed)
        report->errno_value = ENOMEM;
    else if (length && hutch__write_all(STDOUT_FILENO, frames->data, length) < 0)
        report->errno_value = errno;
    report->sent_bytes += length;
}

bool report_add(struct report *report, struct findings *findings)
{
    hutch_search_summary *summary = &report->summary;
    if (summary->truncated || report->errno_value)
        return false;
    struct hutch__buf *frames = &findings->frames;
    size_t length = take_within_limits(report, frames);
    send_bytes(report, frames, length);
    summary->truncated = length < frames->length || report->sent_bytes >= HUTCH_SEARCH_OUTPUT_MAX;
    summary->searched_files += findings->counts.searched_files;
    summary->binary_files += findings->counts.binary_files;
    summary->ignored_entries += findings->counts.ignored_entries;
    summary->unreadable_entries += findings->counts.unreadable_entries;
    hutch__buf_clear(frames);
    *findings = (struct findings){ 0 };
    return !summary->truncated && !report->errno_value;
}

bool report_finish(struct report *report)
{
    HUTCH_AUTO_BUF struct hutch__buf frame = { 0 };
    hutch__search_summary_write(&frame, &report->summary);
    if (!report->errno_value)
        send_bytes(report, &frame, frame.length);
    errno = report->errno_value;
    return !report->errno_value;
}
