/* A project whose .git is a file, as that of a linked worktree or a submodule is. Its repository
 * lies outside it, so the clone gets a .git directory of its own that is made from that repository.
 * A sandbox may have written the file, so the repository must point back at the project. */
#pragma once

#include "review/git/commits.h"

/* Whether the project's .git is a file that names a repository which points back at it. */
bool hutch__worktree_is_linked(const char *project_path);
/* Makes the clone's .git, with the worktree's HEAD and index. If the clone has one, this puts its
 * HEAD, refs, index and config back to the host's, and keeps its objects and reflogs, so that a
 * commit can still be found. The sandbox may be running. The repository's `path` is "".
 * Each submodule in the project gets a .git directory in the same way. */
int hutch__worktree_copy_repository(const struct hutch__repository *repository, hutch_error **err);
/* The same, but it copies only to a .git in which the host has changed something since the last
 * copy, and the sandbox nothing. Call it after the clone has got the host's files. */
int hutch__worktree_refresh_repository(const struct hutch__repository *repository,
                                       hutch_error **err);

/* What has happened since the last copy. */
struct hutch__worktree_changes {
    bool has_host_moved_head;     /* to another commit */
    bool has_sandbox_changed_git; /* apart from its index, so that it cannot follow the host */
};
int hutch__worktree_find_changes(const struct hutch__repository *repository,
                                 struct hutch__worktree_changes *out, hutch_error **err);

/* These two carry the record of the last copy to another clone, which gets the same .git. It goes
 * through a file in `directory`. The repository's `path` may be that of a submodule. *is_changed is
 * like `has_sandbox_changed_git`. */
int hutch__worktree_export_record(const struct hutch__repository *repository, const char *directory,
                                  bool *is_changed, hutch_error **err);
int hutch__worktree_import_record(const struct hutch__repository *repository, const char *directory,
                                  hutch_error **err);
