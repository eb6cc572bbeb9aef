/* The part of a command's output that a model is shown. By default that is all of it, or its start
 * and its end if it is long. A remark then says how to get the rest. */
#pragma once

#include "workspace/commands/lines.h"
#include "workspace/commands/phrases.h"

/* Zero is an empty transcript with the default selection. */
struct hutch__transcript {
    /* These three select what is shown. */
    struct hutch__words filter; /* only the lines with one of these phrases, after their offsets */
    uint64_t last_lines;        /* only this many of the last lines */
    uint64_t page_end;          /* the lines that begin before this offset, as many as fit */

    struct hutch__buf filtered_text; /* the part of a long line that the filter must see again */
    struct hutch__buf shown_line;    /* the line that is being added */
    struct hutch__buf head;          /* the first lines */
    struct hutch__buf tail;          /* the newest bytes, which may overlap the head */
    uint64_t start;                  /* the offset in the output at which the head begins */
    uint64_t head_end;               /* the offset at which it ends */
    uint64_t total_bytes;            /* the length of all selected lines */
    uint64_t dropped_bytes;          /* output that the sandbox no longer had */
};

void hutch__transcript_add(struct hutch__transcript *transcript,
                           const struct hutch__output_line *line);
/* Notes that the output at `start` was dropped before it could be read. */
void hutch__transcript_add_gap(struct hutch__transcript *transcript, uint64_t start,
                               uint64_t length);
bool hutch__transcript_is_cut(const struct hutch__transcript *transcript);
/* Appends the transcript to `out`, and returns how many bytes were left out. `pid` is the process
 * from which those can be fetched, or 0 if there is none. */
uint64_t hutch__transcript_write(const struct hutch__transcript *transcript, uint64_t pid,
                                 struct hutch__buf *out);
void hutch__transcript_clear(struct hutch__transcript *transcript);
