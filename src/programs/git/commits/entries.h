/* Looking up paths in a commit of the host. */
#pragma once

#include "programs/git/handler.h"

/* Request: the fields of store_open(), string the commit, strings the commits of the branches, and
 * then any number of paths.
 * Answer: u8 whether a branch leads to the commit. If one does, for each path: u32 its mode, string
 * the id of its blob, and string the id of the file of Git LFS that the blob points to, or "". A
 * missing path and a directory have the mode 0, and a path in a submodule has that of one. */
hutch__git_handler hutch__git_serve_commit_entries;
