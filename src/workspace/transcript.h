/* A command's output as a model should read it. A transcript holds the text that a terminal would
 * show in the end, without escape sequences. Long output is cut to its start and its end. */
#pragma once

#include <stdint.h>

#include "workspace/tool.h"

enum hutch__escape_state {
    HUTCH_IN_TEXT,
    HUTCH_AFTER_ESC,
    HUTCH_IN_CONTROL_SEQUENCE,
    HUTCH_IN_CONTROL_STRING,
};

struct hutch__transcript {
    const hutch_tool_options *options; /* for on_progress */
    struct hutch__buf head;            /* the first bytes of the output */
    struct hutch__buf tail;            /* the newest bytes, which may overlap the head */
    struct hutch__buf line;  /* the unfinished line, which a carriage return can still replace */
    uint64_t total_bytes;    /* all output before `line`, including what was dropped */
    uint64_t reported_at_ms; /* when on_progress was last called */
    enum hutch__escape_state escape_state; /* kept because a sequence can span two chunks */
    bool after_carriage_return;
};

void hutch__transcript_clear(struct hutch__transcript *transcript);
#define HUTCH_AUTO_TRANSCRIPT HUTCH_CLEANUP(hutch__transcript_clear) struct hutch__transcript

/* Adds output. This is a hutch_output_fn, whose user data is the transcript. */
void hutch__transcript_add(void *user_data, hutch_stream stream, const void *bytes, size_t length);
/* Counts output that the sandbox dropped before it could be read. */
void hutch__transcript_skip(struct hutch__transcript *transcript, uint64_t length);
/* Appends the transcript to `out`, or only its last lines if `last_lines` is not 0. Returns how
 * many bytes were left out. */
uint64_t hutch__transcript_write(struct hutch__transcript *transcript, uint64_t last_lines,
                                 struct hutch__buf *out);
