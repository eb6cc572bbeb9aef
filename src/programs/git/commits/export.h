/* Preparing a sandbox's commits for a branch of the host. */
#pragma once

#include "programs/git/handler.h"

/* Request: the fields of store_open(), string the directory for the pack, string the commit, string
 * the host's HEAD, string the branch's present commit, and then a string for each ref of the host.
 * HEAD and the branch may be empty.
 * Answer: u64 how many of the commits the host's HEAD lacks, and u8 whether the branch would move
 * forward. If it would, the fields of pack_commits() follow. */
hutch__git_handler hutch__git_serve_export_commits;
