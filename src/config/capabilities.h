/* Linux capabilities by name: any case, with or without CAP_. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns a mask with the capability's bit set. "ALL" gives every bit, and an unknown name gives
 * 0. */
uint64_t hutch__capability_bits(const char *name);
bool hutch__capability_is_known(const char *name);
/* Returns the name without "CAP_", or NULL if `number` is past the last capability. */
const char *hutch__capability_name(unsigned number);
