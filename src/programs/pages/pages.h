/* What is installed beside the program, made from its tables of verbs, flags and options. Each
 * function prints to stdout. */
#pragma once

#include "cli/flags.h"

void manual_overview(void);
void manual_verb(const struct verb *verb);
void completion_bash(void);
void completion_zsh(void);
