/* Which paths of a volume the project ignores, by git's rules, and which the caller excludes.
 *
 * The ignore files are read from the project on the host and never from the clone, so the sandbox
 * cannot hide a file. A path that the host's index or the sandbox's tracks is never ignored. No
 * repository is needed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct hutch__root;
struct hutch__rules;

/* All of these must outlive the rules. */
struct hutch__rules_source {
    const char *project_path;   /* a real path */
    int project;                /* a descriptor of that directory */
    int clone;                  /* of the sandbox's copy, which is not trusted; -1 for none */
    const char *const *exclude; /* patterns, as in hutch_review_options; may be NULL */
    hutch_error **warning;      /* may be NULL */
    /* If this is set, no file of the host is read, and the two descriptors are not used. The
     * project is then the directory `project_path` of the base, and the clone is that of the
     * sandbox. No rule comes from above it, or from a config other than the repository's. */
    const struct hutch__root *root;
};

enum hutch__verdict {
    /* A directory that holds a tracked path is reviewed too, and its entries are judged singly. */
    HUTCH_VERDICT_REVIEWED,
    HUTCH_VERDICT_IGNORED,
    HUTCH_VERDICT_EXCLUDED, /* this wins over being tracked or ignored */
};

/* Nothing is read until it is needed, and what was read is kept, so the rules serve one call. It
 * refuses a pattern that can match nothing. */
int hutch__rules_new(const struct hutch__rules_source *source, struct hutch__rules **out,
                     hutch_error **err);
void hutch__rules_free(struct hutch__rules *rules);
HUTCH_DEFINE_AUTO(hutch__rules)

/* Judges a path that is relative to the volume, and need not exist. The directories above it count
 * too. Under a .git, only HUTCH_VERDICT_EXCLUDED means anything. Paths may come in any order, but
 * walk order is the quickest. */
int hutch__rules_judge(struct hutch__rules *rules, const char *path, bool is_directory,
                       enum hutch__verdict *out, hutch_error **err);
