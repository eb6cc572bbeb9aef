/* Replacing texts in a stream of bytes. The gateway uses this to turn a secret that a reply echoes
 * back into its placeholder. */
#pragma once

#include "base/buf.h"

struct scrubber {
    struct scrubber_rule *rules;
    size_t rule_count;
    size_t longest;        /* the length of the longest text to replace */
    bool has_unusual_text; /* some text has more than the usual characters of a token */
    /* The end of the stream so far, as far as its kind of characters could begin a text to replace.
     * No value has a line break, so a line that has ended is never held back. */
    struct hutch__buf held;
    bool failed; /* memory ran out, and nothing more comes out */
};

void scrubber_clear(struct scrubber *scrubber);
/* Copies both strings. `text` must not be empty. */
void scrubber_add(struct scrubber *scrubber, const char *text, const char *replacement);
/* Appends the next part of the stream to `out`. With `is_last`, nothing is held back. */
void scrubber_stream(struct scrubber *scrubber, const char *bytes, size_t length, bool is_last,
                     struct hutch__buf *out);
/* The same for bytes that stand alone, such as a header. It does not disturb the stream. */
void scrubber_whole(struct scrubber *scrubber, const char *bytes, size_t length,
                    struct hutch__buf *out);
