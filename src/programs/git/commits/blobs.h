/* Looking up the contents of files in the host's repository and in any quarantine. */
#pragma once

#include "programs/git/handler.h"

/* Request: the fields of store_open(), u8 whether the contents are wanted, and then any number of
 * ids.
 * Answer: for each id, u8 whether either has that blob. If it has, and the contents are wanted,
 * u32 its size and its bytes follow. */
hutch__git_handler hutch__git_serve_find_blobs;
