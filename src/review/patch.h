/* A change as text, in the format that git writes and reads. */
#pragma once

#include "review/changes.h"

struct hutch__patch {
    struct hutch__buf text;
    uint64_t added_lines;
    uint64_t removed_lines;
    bool is_too_large; /* to be compared line by line */
};

/* It reads the text again and renews the change's hashes, so that a digest is of what was shown,
 * even while the sandbox writes. An `is_implied` directory needs no line of its own. */
int hutch__patch_make(struct hutch__change *change, bool is_implied, uint64_t timeout_ms,
                      struct hutch__patch *out, hutch_error **err);
