/* The text of `hutch --help` and `hutch VERB --help`. */
#pragma once

#include "cli/cli.h"

void help_overview(void);
void help_verb(const struct invocation *call);
