/* One side of a change: a file's bytes, or a link's target. */
#pragma once

#include "base/digest.h"
#include "review/volume.h"

enum { HUTCH_TEXT_MAX = 8 << 20 };

struct hutch__side {
    mode_t mode; /* the type and the nine permission bits; 0 if there is nothing */
    /* From the last read. */
    bool is_binary;
    uint64_t size;
    struct hutch__hex hash;
};

static inline bool hutch__side_has_content(const struct hutch__side *side)
{
    return S_ISREG(side->mode) || S_ISLNK(side->mode);
}

struct hutch__reading {
    int directory;
    const char *name;
    const hutch_cancel *cancel;
    struct hutch__buf *text; /* may be NULL; incomplete if the side turns out to be binary */
    int copy;                /* a file to write it to, or -1 */
    bool skips_hash;         /* the side keeps the hash that it has */
};

/* False sets errno, to ESTALE if the type is not the side's any more. */
bool hutch__side_read(struct hutch__side *side, const struct hutch__reading *reading);
/* For that failure, or any other to look at `path`. */
int hutch__fail_reading(const char *path, hutch_error **err);
