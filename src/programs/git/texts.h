/* Comparing and merging texts. */
#pragma once

#include "programs/git/handler.h"

/* Request: string old, string new. The answer is the bytes of the hunks. */
hutch__git_handler hutch__git_serve_hunks;
/* Request, for the old side and then the new: u8 whether the file exists, u32 its size, its bytes.
 * The answer is the bytes of the patch, from its "index" line on. */
hutch__git_handler hutch__git_serve_binary_patch;
/* Request: string base, string host, string sandbox, u8 enum hutch__git_favor.
 * Answer: u8 whether edits overlapped, and then the bytes of the result. */
hutch__git_handler hutch__git_serve_merge;
