/* Noticing that a git directory has changed, by the names, sizes and times of its files. The index
 * does not count, since even `git status` rewrites it, and neither do locks. */
#pragma once

#include "base/buf.h"
#include "base/digest.h"

/* Appends a description of the entry `name` and of all below it. What cannot be read is described
 * as such. The buffer is replaced by its hash whenever it grows large. */
void hutch__fingerprint_add(struct hutch__buf *fingerprint, int directory, const char *name);
/* Describes each entry of a git directory, with or without those that hold objects. */
void hutch__fingerprint_add_all(struct hutch__buf *fingerprint, int git_dir, bool with_objects);
/* Gives the hash, and empties the buffer. The result is "" if memory has run out. */
struct hutch__hex hutch__fingerprint_take(struct hutch__buf *fingerprint);
