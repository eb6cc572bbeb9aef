/* Telling the caller of each change. */
#pragma once

#include "review/review.h"

/* Only a diff has patches, line counts and conflicts. */
int hutch__report(const struct hutch__review *review, struct hutch__changes *changes, bool is_diff,
                  hutch_error **err);
