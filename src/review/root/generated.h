/* The guest supplies what an image lacks: the working directory, /tmp, a user's home and entry, and
 * git's settings. It writes those among the sandbox's own files, but they are not the sandbox's
 * work. */
#pragma once

#include "review/root/root.h"
#include "review/scan/changes.h"

/* Removes each change that consists of nothing else. */
int hutch__root_drop_generated(const struct hutch__root *root, struct hutch__changes *changes,
                               hutch_error **err);
