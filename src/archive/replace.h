/* Giving a file new content, whatever it held before.
 *
 * A rename is preferred, because not even a crash can leave it half done, and a running program
 * keeps the file that it opened. The file is written in place where a rename is not possible, or
 * would lose something: another hard link, the owner, an attribute, or the later output of a
 * process that has the file open for writing. */
#pragma once

#include "archive/draft.h"

/* Gives the target the draft's content. `has_writer` may be NULL, and is called only if a lease
 * cannot tell whether the file is open for writing. Returns false and sets the walk's error if it
 * fails. */
bool hutch__replace_file(struct hutch__draft *draft, bool (*has_writer)(const struct stat *file));
/* Works like hutch__replace_file(), but the file's other hard links keep the old content. They may
 * lie anywhere on the host, and a copy out of a sandbox must write only below its destination. */
bool hutch__replace_file_breaking_links(struct hutch__draft *draft);
/* Gives the draft the old file's owner and attributes. Returns false if a rename would lose
 * something. */
bool hutch__replace_inherit(struct hutch__draft *draft, int old_fd, const struct stat *old);
