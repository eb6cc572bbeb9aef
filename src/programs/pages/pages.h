/* hutch-pages is a program that the build runs. It writes the manual pages and the shell
 * completions from the tables of verbs, flags and options. Each function prints to stdout. */
#pragma once

#include "cli/flags.h"

void manual_overview(void);
void manual_verb(const struct verb *verb);
void completion_bash(void);
void completion_zsh(void);
