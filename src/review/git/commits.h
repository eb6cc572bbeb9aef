/* The commits that a sandbox has made in its copy of a repository. Nothing of that copy is trusted:
 * no hook or config of it is copied or run, and no path that it names is followed. */
#pragma once

#include "review/git/helper.h"

/* A place in a volume where the clone has a .git. The project need not have one there. */
struct hutch__repository {
    const char *project_path;
    int project;      /* a descriptor of that directory */
    int clone;        /* of the top of the sandbox's copy */
    const char *path; /* of the directory that has the .git, within the volume; "" for its top */
    const char *state_directory; /* private to the volume, and on the clone's file system */
    struct hutch__git *git;
};

/* Looks for a commit that would be lost with the sandbox: one that its HEAD, a branch, a tag or a
 * stash leads to, and that neither the host's repository nor a remote's branch has. The
 * repository's submodules count too. It says where the first is, for a message: "the branch 'fix'",
 * say, or "HEAD of the submodule 'lib'". `where` stays empty if there is none. */
int hutch__commits_find_new(const struct hutch__repository *repository, struct hutch__buf *where,
                            hutch_error **err);

struct hutch__branch {
    char commit[65];
    uint64_t commit_count; /* as in hutch_branch */
};

/* Does the work of hutch_review_branch(). The repository may be a submodule. */
int hutch__commits_to_branch(const struct hutch__repository *repository, const char *name,
                             struct hutch__branch *out, hutch_error **err);

/* Gives whether the commit that hutch__commits_to_branch() last brought over is still on a branch
 * of the host, and has each of these paths as the clone has it now: with the same content and
 * executable bit, or missing from both. The paths are relative to the volume, and are those of
 * files and links. */
int hutch__commits_hold_paths(const struct hutch__repository *repository, const char *const *paths,
                              size_t count, bool *out, hutch_error **err);
