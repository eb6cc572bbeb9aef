/* A project, two sandboxes that review it, and what a model expects of them. Every line that anyone
 * writes is unique, so content can be followed wherever it goes. */
#pragma once

#include "e2e/review/model/snapshot.h"
#include "support/sandboxes.h"

enum { REVIEWERS = 2 };

struct reviewer {
    hutch_sandbox *sandbox;
    bool is_stale; /* the project has changed since it started, so it needs a restart to see that */
    json_t *base;  /* the host's files as they were when the review of each began */
    json_t *written; /* the files that it wrote, and that the host does not have yet */
    /* The paths that others have changed since their review began. An apply must not write them. */
    json_t *edited;
    /* The same paths, and also those that were only touched. No other path may be called a
     * conflict. */
    json_t *touched;
};

struct world {
    uint64_t first_seed;
    uint64_t seed;
    unsigned lines;
    char *project;
    struct snapshot host;
    struct reviewer reviewers[REVIEWERS];
};

/* A failure names the seed, with which MODEL_SEED repeats it. */
#define require(world, condition, ...)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: %s", (unsigned)(world)->first_seed, text(__VA_ARGS__));             \
    } while (0)

/* `script` makes the project; NULL makes it at random. */
void world_begin(struct world *world, uint64_t seed, const char *script);
void world_end(struct world *world);

unsigned random_below(struct world *world, unsigned limit);
const char *random_path(struct world *world);

enum editor { IN_SANDBOX, ON_HOST, ON_HOST_FILES_ONLY };
/* Returns a script for `sh`. */
const char *random_edits(struct world *world, unsigned count, enum editor editor);

void edit_on_host(struct world *world, const char *script);
/* This first checks that the sandbox still has all that it wrote. */
void edit_in_sandbox(struct world *world, struct reviewer *reviewer, const char *script);
/* Looks at the project again. Changes at the paths in `own` are the work of `author`, which may be
 * NULL, and so are no conflict for it. */
void observe_host(struct world *world, const struct reviewer *author, const json_t *own);
/* Begins the review of those paths again. NULL means all paths. */
void renew(const struct world *world, struct reviewer *reviewer, const char *path);
bool is_within(const char *path, const char *directory);
