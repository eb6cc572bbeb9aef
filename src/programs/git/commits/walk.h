/* Finding the commits that some commits lead to and others do not, as `git rev-list A --not B`
 * does. libgit2's own walk needs a repository, and before 1.7 it fails in a shallow one.
 *
 * The walk goes from the newest commit to the oldest, and stops soon after only hidden ones are
 * left. So with wrong clocks it may miss that a commit is hidden, but it never hides one wrongly.
 */
#pragma once

#include "programs/git/commits/store.h"

struct commit {
    git_oid id;
    git_oid tree;
    int64_t time;
    bool is_missing; /* it then has only an id */
    bool is_hidden;
    bool is_queued;
    struct commit *next; /* in the list of all commits that the walk has met */
    size_t parent_count;
    git_oid parents[];
};

struct walk {
    const struct store *store;
    bool hides_what_host_has;
    struct commit *first;
    struct id_map by_id;
    struct commit **queue; /* a heap, with the newest commit first */
    size_t queue_length;
    size_t queue_capacity;
    size_t shown_in_queue;
};
void walk_clear(struct walk *walk);
#define AUTO_WALK(name, source) HUTCH_CLEANUP(walk_clear) struct walk name = { .store = (source) }

/* A missing commit is no failure, here or later in the walk. */
int walk_show(struct walk *walk, const git_oid *id, hutch_error **err);
/* The id may be that of a tag, of a missing object, or of one that is no commit. */
int walk_hide(struct walk *walk, const git_oid *id, hutch_error **err);
int walk_run(struct walk *walk, hutch_error **err);
/* Returns NULL if the walk has not met the commit. */
const struct commit *walk_find(const struct walk *walk, const git_oid *id);
