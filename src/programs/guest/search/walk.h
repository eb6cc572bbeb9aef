/* Walks a tree depth first, in the byte order of the names, and passes the entries that the query
 * selects to the batches. It follows no symbolic link. */
#pragma once

#include "programs/guest/search/query.h"

/* Walks the current directory, which `root` names. Its `parts` have room for HUTCH_TREE_DEPTH_MAX
 * more. It returns false if it has ended early, because the report is full or has failed. */
bool walk_tree(const struct query *query, struct split_path root);
