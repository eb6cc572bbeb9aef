/* Sorts a verb's flags under the headings of its help and of its manual page. */
#pragma once

#include "cli/flags.h"

/* `heading` is NULL unless the flag is the first of its section. */
typedef void (*section_flag_fn)(const char *heading, const hutch_option *option);

/* Calls `visit` once for each of `flags`, which are some or all of the verb's flags. */
void sections_visit(const struct verb *verb, const struct flags *flags, section_flag_fn visit);
/* Whether `names`, which are separated by spaces and may be NULL, include `flag`. */
bool names_include(const char *names, const char *flag);
