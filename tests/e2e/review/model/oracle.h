/* Asks this machine's git what a merge gives, and which paths a project ignores.
 *
 * A tree is a JSON object that maps the path of each file to its lines. An executable file has one
 * more line, which says so. */
#pragma once

#include "e2e/review/model/model.h"

json_t *tree_on_host(const char *directory);
json_t *tree_in_sandbox(hutch_sandbox *sandbox);

struct git_merge {
    json_t *tree;
    json_t *conflicts; /* the paths that git has left unmerged */
    bool
        has_tree_conflict; /* a conflict is about more than lines, such as an edit and a deletion */
};

/* `flags` is 0 or one of HUTCH_CONFLICT_*. */
struct git_merge git_merge(const json_t *base, const json_t *host, const json_t *sandbox,
                           uint64_t flags);
/* Returns those of the paths that git ignores in the project, which need not be a repository. */
json_t *git_ignored(const char *project, const json_t *paths);
