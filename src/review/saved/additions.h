/* A quick way for the bulk of saved changes: the new files in ignored directories and in .git. It
 * copies them as a new clone's files are copied, with several threads and by sharing blocks where
 * it can. Nobody uses the clone yet, so they need none of the care of a checkout. */
#pragma once

#include "review/saved/files.h"

/* `rest` receives the changes that are left for a checkout. Those include each directory, which may
 * not have its mode yet, and each file that could not be copied. */
int hutch__additions_copy(const struct hutch__volume *volume,
                          const struct hutch__saved_volume *saved, struct hutch__entry_list *rest,
                          hutch_error **err);
