/* One step of the shim's command line, which wire/shim.h describes. A step that fails ends the
 * shim, and the library reports the last line of its stderr. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

struct step {
    const char *name;
    char **fields; /* each is "NAME=VALUE" */
    size_t field_count;
};

/* Prints a line and exits with 1. */
_Noreturn void die(const char *format, ...) HUTCH_PRINTF(1, 2);

/* Returns NULL if the step has no such field. The next three exit with an error then. */
const char *step_find(const struct step *step, const char *name);
const char *step_text(const struct step *step, const char *name);
int step_number(const struct step *step, const char *name);
uint64_t step_unsigned(const struct step *step, const char *name);
/* The values of a field that may be repeated, in an array from malloc() that ends with NULL. */
char **step_list(const struct step *step, const char *name);
