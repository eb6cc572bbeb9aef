/* Prints the patches of `hutch diff` on stdout. */
#pragma once

#include <stdbool.h>

/* A pipe or a file gets the exact bytes. The sandbox wrote the patch's lines, so on a terminal
 * every control character but tab and line feed is spelt out. A terminal also gets git's colours,
 * unless NO_COLOR is set or TERM is "dumb". Returns false if memory runs out. */
bool patch_print(const char *patch);
