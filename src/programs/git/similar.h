/* Finding renames among texts that are alike. */
#pragma once

#include "programs/git/handler.h"

/* Request: u32 count of deleted texts, u32 count of added texts, and then each of them as a string.
 * Answer: for each deleted text, the u32 index of its partner, or UINT32_MAX. */
hutch__git_handler hutch__git_serve_pair_similar;
