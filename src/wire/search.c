#include "wire/search.h"

enum {
    LINE_FIELDS_SIZE = 24,
    SUMMARY_SIZE = 17,
};

void hutch__search_line_write(struct hutch__buf *out, enum hutch__line_role role,
                              const hutch_search_line *line)
{
    hutch__frame_write_header(out, 0, HUTCH_FRAME_DATA, (uint8_t)role,
                              LINE_FIELDS_SIZE + line->text_length);
    hutch__write_u64(out, line->number);
    hutch__write_u32(out, (uint32_t)line->line_bytes);
    hutch__write_u32(out, (uint32_t)line->text_offset);
    hutch__write_u32(out, (uint32_t)line->match_offset);
    hutch__write_u32(out, (uint32_t)line->text_length);
    hutch__buf_append(out, line->text, line->text_length);
}

bool hutch__search_line_read(struct hutch__frame *frame, hutch_search_line *line)
{
    struct hutch__reader *in = &frame->payload;
    line->is_match = frame->channel == HUTCH_LINE_MATCH;
    line->number = hutch__read_u64(in);
    line->line_bytes = hutch__read_u32(in);
    line->text_offset = hutch__read_u32(in);
    line->match_offset = hutch__read_u32(in);
    line->text_length = hutch__read_u32(in);
    line->text = in->next;
    uint64_t text_end = line->text_offset + line->text_length;
    return !in->failed && line->number <= INT64_MAX && line->text_length <= in->left &&
           text_end <= line->line_bytes && line->match_offset >= line->text_offset &&
           line->match_offset <= text_end;
}

void hutch__search_summary_write(struct hutch__buf *out, const hutch_search_summary *summary)
{
    hutch__frame_write_header(out, 0, HUTCH_FRAME_DONE, 0, SUMMARY_SIZE);
    hutch__write_u32(out, (uint32_t)summary->searched_files);
    hutch__write_u32(out, (uint32_t)summary->binary_files);
    hutch__write_u32(out, (uint32_t)summary->ignored_entries);
    hutch__write_u32(out, (uint32_t)summary->unreadable_entries);
    hutch__write_u8(out, summary->truncated);
}

bool hutch__search_summary_read(struct hutch__frame *frame, hutch_search_summary *summary)
{
    struct hutch__reader *in = &frame->payload;
    summary->searched_files = hutch__read_u32(in);
    summary->binary_files = hutch__read_u32(in);
    summary->ignored_entries = hutch__read_u32(in);
    summary->unreadable_entries = hutch__read_u32(in);
    summary->truncated = hutch__read_u8(in) != 0;
    return !in->failed;
}
