/* The exact names of a directory's entries.
 *
 * Some filesystems, such as the default one of macOS, take names that differ in case or in Unicode
 * normalization for the same name. A lookup of "makefile" then finds "Makefile", and only the
 * directory's listing shows the difference. */
#pragma once

#include <stdbool.h>

struct hutch__spellings;

/* Sets *is_listed to whether `directory` lists an entry that is spelled exactly `name`. `cache` is
 * NULL at first, and keeps the listing for later calls on the same directory. Returns false and
 * sets errno if it fails. */
bool hutch__spellings_find(struct hutch__spellings **cache, int directory, const char *name,
                           bool *is_listed);
void hutch__spellings_free(struct hutch__spellings *cache);
