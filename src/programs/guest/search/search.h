/* The file operation `search`, which finds files by their content and by their names. */
#pragma once

#include "archive/tree.h"

/* wire/search.h lists the operands. It returns false and sets the walk's error if it fails. It
 * changes the locale and the current directory, and leaves threads behind, so the process must exit
 * afterwards. */
bool search_run(char **operands, struct hutch__walk *walk);
