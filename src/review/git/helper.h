/* Comparing and merging texts, which the helper program hutch-git does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "review/git/call.h"

/* Appends the "index" line and the "GIT binary patch" that turn one content into another. A side at
 * which the file is missing is NULL. */
int hutch__git_binary_patch(struct hutch__git *git, const struct hutch__buf *old,
                            const struct hutch__buf *new, struct hutch__buf *patch,
                            hutch_error **err);

/* Each text below has no NUL, and at most HUTCH_TEXT_MAX bytes. */

/* Appends the hunks of a unified diff, as git makes them, from the first "@@" on. It fails with
 * HUTCH_EDEADLINE if the texts take too long to compare, and further requests then still work. */
int hutch__git_hunks(struct hutch__git *git, const struct hutch__buf *old,
                     const struct hutch__buf *new, struct hutch__buf *hunks, hutch_error **err);

/* What a merge writes where the two edits overlap. */
enum hutch__merge_favor {
    HUTCH_FAVOR_MARKERS, /* both, between markers that are labelled "host" and "sandbox" */
    HUTCH_FAVOR_HOST,
    HUTCH_FAVOR_SANDBOX,
};

struct hutch__text_merge {
    const struct hutch__buf *base;
    const struct hutch__buf *host;
    const struct hutch__buf *sandbox;
    enum hutch__merge_favor favor;
    /* hutch__git_merge() fills in the rest. */
    struct hutch__buf *result;
    bool has_conflict; /* edits overlapped, whatever `favor` made of them */
};

/* Merges as `git merge` does. A deadline is as for hutch__git_hunks(). */
int hutch__git_merge(struct hutch__git *git, struct hutch__text_merge *merge, hutch_error **err);

/* Finds renames among texts, as git does: a deleted text and an added one are a pair if they are at
 * least half alike, and the best pairs are made first. It sets partners[i] to the index in `added`
 * of the partner of deleted[i], or to SIZE_MAX. Each list has at most 1000 texts, and both together
 * at most 32 MiB. */
int hutch__git_pair_similar(struct hutch__git *git, const struct hutch__buf *deleted,
                            size_t deleted_count, const struct hutch__buf *added,
                            size_t added_count, size_t *partners, hutch_error **err);
