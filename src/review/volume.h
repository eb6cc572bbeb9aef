/* The objects that this folder works on.
 *
 * A review volume shows a directory of the host, the "project", inside a sandbox. What is mounted
 * is a private copy, the "clone". The "base" lists the version of each path that the two last had
 * in common, so either side's edits are its differences from the base, and can be merged into the
 * other side. The "view" lists where the clone differed from the base when it was last scanned, so
 * the differences from the view are the next step of the history.
 *
 * A review is all such volumes of one sandbox, opened for one call. docs/state.md describes its
 * directory. The sandbox can reach only the clones, and may write to them at any moment. */
#pragma once

#include "base/path.h"
#include "review/git/commits.h"
#include "review/git/rules.h"
#include "review/selection.h"
#include "review/store/entries.h"
#include "state/lock.h"

/* A path in a volume that another mount hides. It is neither copied nor reviewed. */
struct hutch__mount_point {
    char *path;
    bool is_file;
};

struct hutch__volume {
    struct hutch__review *review;
    char *project_path; /* a real path on the host */
    char *target;       /* where the sandbox sees the volume */
    /* What the volume's paths begin with in a diff: `target` without its first slash, or nothing if
     * the sandbox has only one review volume. */
    const char *diff_prefix;
    struct hutch__hex key; /* the name of its directory */
    char *state_directory;
    struct hutch__mount_point *mount_points;
    size_t mount_point_count;
    struct hutch__selection selection;

    /* hutch__volume_open() sets these. */
    int project;
    int clone;
    bool has_private_repository; /* see git/worktree.h */
    struct hutch__entries base;
    struct hutch__entries view;
    struct hutch__rules *rules; /* the project's own, without the caller's `exclude` */
};

struct hutch__review {
    char *directory;
    struct hutch__volume *volumes;
    size_t count;
    const hutch_review_options *options; /* never NULL */
    const hutch_cancel *cancel;
    hutch_error **warning; /* receives a problem that does not fail the call; may be NULL */
    struct hutch__lock_wait lock_wait;
    uint64_t lock_deadline_ms; /* by hutch__now_ms(), for the review's own lock; 0 for none */
    struct hutch__git *git;

    /* hutch__review_lock() sets these. */
    int lock;    /* a descriptor of `directory` */
    int objects; /* of the directory of store/objects.h */

    /* Gives all files of a clone to the caller, who cannot otherwise change those of the sandbox's
     * other users. */
    int (*take_over)(const void *context, const struct hutch__volume *volume, hutch_error **err);
    const void *context;
};

static inline int hutch__volume_root(const struct hutch__volume *volume, enum hutch__tree tree)
{
    return tree == HUTCH_IN_CLONE ? volume->clone : volume->project;
}

static inline enum hutch__tree hutch__other_tree(enum hutch__tree tree)
{
    return tree == HUTCH_IN_CLONE ? HUTCH_IN_PROJECT : HUTCH_IN_CLONE;
}

/* The files in a volume's directory. */
#define HUTCH_CLONE_NAME "files"
#define HUTCH_BASE_NAME "base" /* the clone is complete once this exists */
#define HUTCH_VIEW_NAME "view"
#define HUTCH_PROJECT_LINK_NAME "project"
#define HUTCH_PRIVATE_REPOSITORY_NAME "has-private-repository"

struct hutch__hex hutch__volume_key(const char *target);
struct hutch__path hutch__volume_state_file(const struct hutch__volume *volume, const char *name);
bool hutch__volume_has_clone(const struct hutch__volume *volume);
int hutch__volume_open_project(struct hutch__volume *volume, hutch_error **err);
/* Opens the project and the clone, and reads the base and the view. */
int hutch__volume_open(struct hutch__volume *volume, hutch_error **err);
/* Reads the base and the view again, after they were written. */
int hutch__volume_reload(struct hutch__volume *volume, hutch_error **err);
/* Makes rules for the volume. Those of an open volume also know what the sandbox tracks. */
int hutch__volume_make_rules(const struct hutch__volume *volume, const char *const *exclude,
                             struct hutch__rules **out, hutch_error **err);
/* Reads the rules anew when they are next needed, because the project has changed. */
int hutch__volume_forget_rules(struct hutch__volume *volume, hutch_error **err);
/* Describes the repository whose .git is in the directory `path`. */
struct hutch__repository hutch__volume_repository(const struct hutch__volume *volume,
                                                  const char *path);
/* Replaces the volume's selection with one that covers the whole volume. */
int hutch__volume_select_all(struct hutch__volume *volume, hutch_error **err);
/* Whether the path is a .git that was made for the clone, and not copied; see git/worktree.h. */
bool hutch__volume_has_own_git_at(const struct hutch__volume *volume, const char *path);
/* Whether the path is such a .git or a mount point, neither of which is ever compared. */
bool hutch__volume_hides(const struct hutch__volume *volume, const char *path);
/* What the clone had at a reviewed path when it was last scanned. */
struct hutch__side hutch__volume_viewed(const struct hutch__volume *volume, const char *path);

/* Makes the calls on one sandbox's review take turns. The directory must exist. The lock is held
 * until the review is cleared. */
int hutch__review_lock(struct hutch__review *review, hutch_error **err);
/* Releases the lock early. Each call does so before it reports, since a caller may take long over
 * that, as a pager does, and the sandbox's commands wait for the lock to record their steps. */
void hutch__review_unlock(const struct hutch__review *review);
/* Takes the lock, and opens each volume. */
int hutch__review_open(struct hutch__review *review, hutch_error **err);
void hutch__review_clear(struct hutch__review *review);
#define HUTCH_NO_REVIEW ((struct hutch__review){ .lock = -1, .objects = -1 })
#define HUTCH_AUTO_REVIEW(name)                                                                    \
    HUTCH_CLEANUP(hutch__review_clear) struct hutch__review name = HUTCH_NO_REVIEW
