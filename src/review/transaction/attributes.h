#pragma once

#include <stdbool.h>

/* Gives the file `to` the ACL and extended attributes of `from`, apart from those that grant
 * privileges to the old content or vouch for it. False sets errno. */
bool hutch__attributes_carry_over(int from, int to);
