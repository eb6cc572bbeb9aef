/* Deleting the stored versions that no base, view or step refers to. */
#pragma once

#include "review/volume.h"

/* It deletes nothing unless it has read all of those. */
int hutch__objects_collect(const struct hutch__review *review, hutch_error **err);
