/* Giving a file new content, whatever it held before.
 *
 * A rename is preferred, because not even a crash can leave it half done, and a running program
 * keeps the file that it opened. The file is written in place where a rename is not possible, or
 * would lose something: another hard link, the owner, an attribute, or the later output of a
 * process that has the file open for writing. */
#pragma once

#include "archive/draft.h"

/* Gives the draft's target its new content. `has_writer` is a second way to learn whether a process
 * has the file open for writing. It may be NULL, and is called only if a lease (see locks.h) cannot
 * tell. Returns false and sets the error in `draft->walk` if it fails. */
bool hutch__replace_file(struct hutch__draft *draft, bool (*has_writer)(const struct stat *file));
/* Works like hutch__replace_file(), but the file's other hard links keep the old content. They may
 * lie anywhere on the host, and a copy out of a sandbox must write only below its destination. */
bool hutch__replace_file_breaking_links(struct hutch__draft *draft);
/* Prepares a rename by giving the draft the old file's owner and attributes. Returns false if that
 * fails, if the old file has other hard links, or if the draft is not beside its target. It does
 * not check whether a process has the old file open for writing. */
bool hutch__replace_inherit(struct hutch__draft *draft, int old_fd, const struct stat *old);
