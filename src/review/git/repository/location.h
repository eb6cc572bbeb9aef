/* Finding the repository of a directory on the host.
 *
 * A sandbox may have written that directory's .git file, so as to get at some other repository. So
 * a repository outside the directory is accepted only if it points back at the directory, from a
 * place that belongs to that repository. */
#pragma once

#include "base/cleanup.h"
#include "review/directory.h"

enum hutch__git_kind {
    HUTCH_GIT_NONE,      /* there is no .git, or it is a directory that is not a repository */
    HUTCH_GIT_DIRECTORY, /* .git is the repository */
    HUTCH_GIT_WORKTREE,
    HUTCH_GIT_SUBMODULE,
    HUTCH_GIT_UNCONFIRMED, /* .git is something else, such as a file that does not lead back */
};

/* Each string comes from malloc(), and is NULL if it is not known. The descriptors are open for
 * each kind that is a repository, and are -1 otherwise. */
struct hutch__git_location {
    enum hutch__git_kind kind;
    char *named;      /* the path in the .git file, as it is written there */
    char *named_back; /* a submodule's core.worktree, as it is written */
    char *git_dir;    /* the real path of the directory that has HEAD and the index */
    char *common_dir; /* of the one that has the objects and refs; it differs only for a worktree */
    int git_fd;
    int common_fd;
};
#define HUTCH_AUTO_GIT_LOCATION(name)                                                              \
    HUTCH_CLEANUP(hutch__git_location_clear)                                                       \
    struct hutch__git_location name = { .git_fd = -1, .common_fd = -1 }

void hutch__git_locate(const char *directory, struct hutch__git_location *out);
/* Describes a git directory whose path is known, such as one under "modules" in another. */
void hutch__git_locate_at(const char *git_dir, struct hutch__git_location *out);
void hutch__git_location_clear(struct hutch__git_location *location);

/* Whether `path`, which may be relative to `directory`, is the directory `wanted`. */
bool hutch__git_path_leads_to(const char *directory, const char *path, const char *wanted);
/* Whether a git directory keeps its refs as a reftable, which hutch cannot read. */
bool hutch__git_has_reftable(int git_dir);
