/* Finding a commit that only a sandbox has. */
#pragma once

#include "programs/git/handler.h"

/* Request: the fields of store_open(), and then any number of: u8 enum hutch__git_role, string id.
 * Answer: the u32 index of the first id that is a new tip, or UINT32_MAX. The request fails with
 * HUTCH_ENOT_FOUND if it needs an object that is missing. */
hutch__git_handler hutch__git_serve_find_new_commit;
