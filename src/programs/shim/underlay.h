#pragma once

#include <stdbool.h>

/* Makes the overlay layer `top` show what it and `below` show together, by moving entries out of
 * `below`. `opaque` is the attribute that marks a directory as opaque. False sets errno. */
bool underlay(const char *top, const char *below, const char *opaque);
