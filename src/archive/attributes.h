/* Copying a file's extended attributes and ACL, which Linux and macOS do differently. */
#pragma once

#include <stdbool.h>

/* Gives the open file `to` the ACL and the extended attributes of `from`, apart from those that a
 * change of content makes invalid, such as file capabilities. It returns false and sets errno if it
 * fails. */
bool hutch__attributes_copy(int from, int to);
