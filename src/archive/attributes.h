/* Extended attributes and ACLs. */
#pragma once

#include <stdbool.h>

/* Gives the open file `to` the ACL and the extended attributes of `from`, apart from those that a
 * change of content ends, such as file capabilities. False sets errno. */
bool hutch__attributes_copy(int from, int to);
