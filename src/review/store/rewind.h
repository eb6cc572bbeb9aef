/* Working out what each path was before some steps of the history.
 *
 * The view and the base go back together. Otherwise an edit that came from the host would look as
 * if the sandbox had reverted it. */
#pragma once

#include "review/store/history.h"

struct hutch__rewound_path {
    struct hutch__volume *volume;
    const char *path;
    const struct hutch__side *view; /* NULL if the steps have not changed it */
    struct hutch__side base;
    /* Only edits of the host's have changed the base, and some came with its commits. */
    bool has_host_commits;
    /* The deltas of the oldest of the steps, or NULL. */
    const struct hutch__delta *first_of_base;
    const struct hutch__delta *first_of_project;
};

struct hutch__rewind {
    struct hutch__rewound_path *items; /* by volume, and then in walk order */
    size_t count;
    size_t capacity;
    bool passes_host_step;
    bool passes_undo;
    struct hutch__deltas deltas; /* the items point into these */
};

/* The steps from the index `first` to before `end`. */
struct hutch__step_range {
    const struct hutch__history *history;
    size_t first;
    size_t end;
    bool restores_project; /* what the first step wrote to the project is to be taken back too */
};

int hutch__rewind_steps(const struct hutch__review *review, const struct hutch__step_range *range,
                        struct hutch__rewind *out, hutch_error **err);
void hutch__rewind_clear(struct hutch__rewind *rewind);
