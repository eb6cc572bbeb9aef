/* Doing and undoing one step of a journal. An undo works out from the files how far the step got,
 * so it serves after a kill at any moment, and can itself be repeated. */
#pragma once

#include "review/directory.h"
#include "review/transaction/journal.h"

enum { HUTCH_SIDE_NAME_SIZE = 64 };

/* A step's target, and the names of its side files in the same directory. */
struct hutch__site {
    const struct hutch__step *step;
    const hutch_cancel *cancel;
    int parent; /* borrowed; -1 with errno set if it cannot be entered */
    const char *name;
    char staged[HUTCH_SIDE_NAME_SIZE]; /* the new version, and after a swap the old one */
    char backup[HUTCH_SIDE_NAME_SIZE]; /* a copy of a file that is to be overwritten */
    /* That copy once the overwrite has begun, or the third name of a swap that needs one. */
    char spare[HUTCH_SIDE_NAME_SIZE];
    /* Set by an undo that finds the target edited since. The edit stays, and this side file, which
     * holds the version from before the apply, must not be deleted. */
    const char *displaced;
};

struct hutch__site hutch__site_of(const struct hutch__journal *journal, size_t index,
                                  struct hutch__cursor *cursor);

/* All give false and set errno, to ESTALE if the host has changed the target since the scan. */
bool hutch__step_do(struct hutch__site *site);
bool hutch__step_undo(struct hutch__site *site);
bool hutch__step_remove_side_files(const struct hutch__site *site);

bool hutch__swap_do(const struct hutch__site *site);
bool hutch__swap_undo(struct hutch__site *site);
bool hutch__overwrite_do(const struct hutch__site *site);
bool hutch__overwrite_undo(struct hutch__site *site);
/* Opens a regular file to read and write, even if it is ours and read-only. */
int hutch__open_to_overwrite(int directory, const char *name);
