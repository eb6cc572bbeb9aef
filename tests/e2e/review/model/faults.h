/* Makes one step of the library go wrong. A step is a system call that changes a file. */
#pragma once

#include "support/test.h"

enum fault {
    NO_FAULT,
    FULL_DISK, /* that step fails, and so does every later one that needs room */
    CANCEL,
    KILL,
    FAULT_KINDS,
};

/* Steps count from 0. Without `can_swap`, the file system takes no flags for a rename, like NFS. */
void fault_arm(enum fault fault, unsigned step, hutch_cancel *cancel, bool can_swap);
/* Returns whether the step was reached. */
bool fault_disarm(void);
