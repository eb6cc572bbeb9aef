/* The files of a saved base that the host's git has, and that therefore need not be stored. */
#pragma once

#include "review/saved/files.h"

/* Whether `path` lay in a repository when it was saved. The saved `base` must be open. */
bool hutch__saved_is_in_repository(const struct hutch__saved_volume *saved, const char *path);
/* Gives the id that git has for a file which the volume's review has stored. */
int hutch__blob_id(const struct hutch__volume *volume, const struct hutch__entry *file,
                   struct hutch__hex *out, hutch_error **err);

/* In these two, `blobs` is in walk order, and has the form of the saved `blobs`. A repository that
 * cannot be read counts as empty. */

/* Appends a record to `found` for each of them that the host has. */
int hutch__blobs_find(const struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                      const struct hutch__entry_list *blobs, struct hutch__buf *found,
                      hutch_error **err);
/* Stores each of them that the host's git has, or optionally the clone's, in the volume's review.
 */
int hutch__blobs_fetch(const struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                       const struct hutch__entry_list *blobs, bool searches_clone,
                       hutch_error **err);
