/* The work that a clone was given from saved changes. While those exist, it is not lost with the
 * sandbox. A file in the volume's directory lists it, in the format of a base: each changed path
 * that is reviewed, and each changed .git with a fingerprint in the place of a hash. */
#pragma once

#include "review/saved/files.h"
#include "review/store/deltas.h"

/* Writes the list for a clone that has just got the changes and the host's edits. */
int hutch__inherited_note(const struct hutch__volume *volume,
                          const struct hutch__saved_volume *saved, hutch_error **err);
/* Updates the list where a refresh has merged an edit of the host into such a change. After a
 * failure that file merely counts as the sandbox's own work. */
void hutch__inherited_follow(const struct hutch__volume *volume,
                             const struct hutch__deltas *deltas);

/* The list is empty if the clone was given nothing. */
void hutch__inherited_open(const struct hutch__volume *volume, struct hutch__entries *out);
bool hutch__inherited_has(const struct hutch__entries *inherited, const char *path,
                          const struct hutch__side *side);
/* Whether the .git at `path` has the same refs and logs as when the clone was given it. */
bool hutch__inherited_has_git(const struct hutch__entries *inherited,
                              const struct hutch__volume *volume, const char *path);
