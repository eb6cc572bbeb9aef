/* The patterns by which a caller leaves paths out of a review. */
#pragma once

#include "base/error.h"
#include "base/ignore/list.h"

/* `patterns` ends with NULL, or is NULL. A pattern that can match no path is refused. */
int hutch__exclusions_parse(struct hutch__ignore_list *list, const char *const *patterns,
                            hutch_error **err);
