/* Doing and undoing one step of a journal. An undo works out from the files how far the step got,
 * so it works after a kill at any moment, and can itself be repeated. */
#pragma once

#include "review/directory.h"
#include "review/transaction/journal.h"

enum { HUTCH_TEMPORARY_NAME_SIZE = 64 };

/* A step's target, which is the project's file or tree at the step's path, and the names of the
 * step's temporary files in the same directory. */
struct hutch__step_files {
    const struct hutch__step *step;
    const hutch_cancel *cancel;
    /* A descriptor of the target's directory, or -1 with errno set if it cannot be opened. The
     * cursor that was given to hutch__step_files_of() owns it. */
    int parent;
    const char *name;                       /* the target's name in `parent` */
    char staged[HUTCH_TEMPORARY_NAME_SIZE]; /* the new version, and after a swap the old one */
    char backup[HUTCH_TEMPORARY_NAME_SIZE]; /* a copy of a file that is to be overwritten */
    /* An overwrite renames the backup to this name before it writes. A swap uses it as a temporary
     * name on a file system that cannot exchange two names atomically. */
    char spare[HUTCH_TEMPORARY_NAME_SIZE];
    /* An undo sets this to `staged` or `spare` if someone has edited the target since the step was
     * done. The edit stays. The file of that name holds the version from before the apply, and must
     * not be deleted. */
    const char *displaced;
};

struct hutch__step_files hutch__step_files_of(const struct hutch__journal *journal, size_t index,
                                              struct hutch__cursor *cursor);

/* The functions below return false and set errno if they fail. ESTALE means that the host has
 * changed the target since this apply listed the changes. */
bool hutch__step_do(struct hutch__step_files *files);
bool hutch__step_undo(struct hutch__step_files *files);
bool hutch__step_remove_temporary_files(const struct hutch__step_files *files);

/* These are in swap.c and overwrite.c. */
bool hutch__swap_do(const struct hutch__step_files *files);
bool hutch__swap_undo(struct hutch__step_files *files);
bool hutch__overwrite_do(const struct hutch__step_files *files);
bool hutch__overwrite_undo(struct hutch__step_files *files);
/* Opens a regular file to read and write, even a read-only one if the caller owns it. */
int hutch__open_to_overwrite(int directory, const char *name);
