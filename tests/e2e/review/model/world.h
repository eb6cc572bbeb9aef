/* A project, two sandboxes that review it, and what a model expects of them. Every line that anyone
 * writes is unique, so content can be followed wherever it goes. */
#pragma once

#include "e2e/review/model/model.h"

enum { REVIEWERS = 2 };

struct reviewer {
    hutch_sandbox *sandbox;
    json_t *written; /* the files that it wrote, and that the host does not have yet */
    json_t *given;   /* what each of those held before */
    json_t *removed; /* the lines that it has taken out of a file. An apply may drop no other. */
    /* The paths that others have touched since their review began. Only at, above or below one of
     * these may there be a conflict. */
    json_t *touched;
};

struct world {
    unsigned lines;
    char *project;
    struct snapshot host;
    struct reviewer reviewers[REVIEWERS];
};

/* `script` makes the project; NULL makes it at random. */
void world_begin(struct world *world, const char *script);
void world_end(struct world *world);

const char *random_path(void);

enum editor { IN_SANDBOX, ON_HOST, ON_HOST_FILES_ONLY };
/* Returns a script for `sh`. */
const char *random_edits(struct world *world, unsigned count, enum editor editor);

void edit_on_host(struct world *world, const char *script);
/* Checks that the sandbox still has all that it wrote, and returns its files. */
json_t *check_work_is_kept(struct world *world, struct reviewer *reviewer);
/* This first makes that check. */
void edit_in_sandbox(struct world *world, struct reviewer *reviewer, const char *script);
/* Looks at the project again. Changes at the paths in `own` are the work of `author`, which may be
 * NULL, and so are no conflict for it. */
void observe_host(struct world *world, const struct reviewer *author, const json_t *own);
/* Begins the review of those paths again. NULL means all paths. */
void renew(struct reviewer *reviewer, const char *path);
bool is_within(const char *path, const char *directory);
/* Whether the set has that path, or one above or below it. */
bool is_related(const json_t *set, const char *path);
