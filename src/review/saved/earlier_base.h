/* Taking a new clone and its base back to a saved base.
 *
 * A version of that base comes from the saved objects, or from git. Where there is none,
 * the clone and the base both keep the host's present version. Mostly the next refresh would have
 * brought that anyway. And it is never taken for a change of the sandbox's, so no apply reverts it.
 *
 * The base always goes back where the sandbox has a change, since that change has to be merged with
 * the host's edit. An ignored tree goes back only if the sandbox has changed it, and then wholly or
 * not at all. The host's new objects of git stay, and those that it has deleted come back. */
#pragma once

#include "review/saved/files.h"

struct hutch__host_drift {
    bool exists; /* the project is not the saved base any more */
    /* The first of each that has kept the host's present version, or NULL. The caller frees both.
     */
    char *kept_file;
    char *kept_tree;
};

/* Each path that has a saved change may then be missing from the clone. */
int hutch__earlier_base_restore(struct hutch__volume *volume,
                                const struct hutch__saved_volume *saved,
                                struct hutch__host_drift *out, hutch_error **err);
