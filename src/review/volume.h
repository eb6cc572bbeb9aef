/* The objects that this folder works on.
 *
 * A review volume shows a directory of the host, the "project", inside a sandbox. Whatever the
 * sandbox writes there goes to a source of changes (source.h), and reaches the project only through
 * an apply. A review is all such volumes of one sandbox, opened for one call. */
#pragma once

#include "base/path.h"
#include "review/selection.h"
#include "review/source.h"
#include "state/lock.h"

struct hutch__volume {
    const char *project_path; /* a real path on the host */
    int project;              /* a descriptor of that directory */
    struct hutch__source *source;
    /* The volume's own directory under HUTCH_HOME. It holds `baseline` (scan/baseline.h), `pending`
     * (recovery.h) and `trash` (source.h), and may hold engine files too. */
    struct hutch__path state_directory;
    struct hutch__path target; /* where the sandbox sees the volume */
    /* What the volume's paths begin with in a diff: `target` without its first slash, or nothing if
     * the sandbox has only one review volume. */
    const char *diff_prefix;
    struct hutch__selection selection;
    const hutch_cancel *cancel;
};

struct hutch__review {
    struct hutch__volume *volumes;
    size_t count;
    const hutch_review_options *options; /* only a diff, an apply and a discard need them */
    hutch_error **warning;    /* receives a problem that does not fail the call; may be NULL */
    uint64_t diff_timeout_ms; /* for one run of diff(1) */
    struct hutch__lock_wait lock_wait;

    /* These callbacks delete a tree that was dropped from a source, whoever owns its files.
     * delete_tree_later() moves the tree away at once, so that `path` can be used again, but may
     * leave the deleting to a process that outlives the call. */
    int (*delete_tree)(const void *context, const char *path, hutch_error **err);
    int (*delete_tree_later)(const void *context, const char *path, hutch_error **err);
    /* Optional: gives all files of a stopped sandbox's source to the caller, who could not
     * otherwise change those of its other users. */
    int (*take_over)(const void *context, const struct hutch__volume *volume, hutch_error **err);
    const void *context;
};

int hutch__volume_open_project(struct hutch__volume *volume, hutch_error **err);
/* Closes the project, and frees the source and the selection. */
void hutch__volume_clear(struct hutch__volume *volume);
/* Replaces the volume's selection with one that covers the whole volume. */
int hutch__volume_select_all(struct hutch__volume *volume, hutch_error **err);
struct hutch__path hutch__volume_state_file(const struct hutch__volume *volume, const char *name);

/* Opens the source and the project of each volume. */
int hutch__review_open(const struct hutch__review *review, hutch_error **err);
/* Clears and frees the volumes. */
void hutch__review_clear(struct hutch__review *review);
#define HUTCH_AUTO_REVIEW(name) HUTCH_CLEANUP(hutch__review_clear) struct hutch__review name = { 0 }
