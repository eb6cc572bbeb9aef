/* Comparing and merging texts. */
#pragma once

#include "programs/git/handler.h"

/* Request: string old, string new. The answer is the bytes of the hunks. */
hutch__git_handler hutch__git_serve_hunks;
/* Request: string base, string host, string sandbox, u8 enum hutch__git_favor.
 * Answer: u8 whether edits overlapped, and then the bytes of the result. */
hutch__git_handler hutch__git_serve_merge;
