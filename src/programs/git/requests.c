#include "programs/git/requests.h"

#include <string.h>

#include "programs/git/commits/blobs.h"
#include "programs/git/commits/entries.h"
#include "programs/git/commits/export.h"
#include "programs/git/commits/find_new.h"
#include "programs/git/similar.h"
#include "programs/git/texts.h"

static const struct {
    const char *name;
    hutch__git_handler *handler;
} requests[] = {
    { "binary-patch", hutch__git_serve_binary_patch },
    { "commit-entries", hutch__git_serve_commit_entries },
    { "export-commits", hutch__git_serve_export_commits },
    { "find-blobs", hutch__git_serve_find_blobs },
    { "find-new-commit", hutch__git_serve_find_new_commit },
    { "hunks", hutch__git_serve_hunks },
    { "merge", hutch__git_serve_merge },
    { "pair-similar", hutch__git_serve_pair_similar },
};

hutch__git_handler *hutch__git_find_handler(const char *name)
{
    for (size_t i = 0; i < HUTCH_COUNT(requests); i++)
        if (strcmp(requests[i].name, name) == 0)
            return requests[i].handler;
    return NULL;
}
