/* Linux capabilities by name: any case, with or without CAP_. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A bit per capability; every bit for ALL, none for an unknown name. */
uint64_t hutch__capability_bits(const char *name);
bool hutch__capability_is_known(const char *name);
/* Without CAP_; NULL past the last. */
const char *hutch__capability_name(unsigned number);
