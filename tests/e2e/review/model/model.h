/* What the models of review share. MODEL_SEED and MODEL_ROUNDS choose the run of each. */
#pragma once

#include "e2e/review/model/snapshot.h"
#include "support/sandboxes.h"

#define REVIEW(...) (&(hutch_review_options){ .size = sizeof(hutch_review_options), __VA_ARGS__ })

/* A failure names the seed, with which MODEL_SEED repeats it. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: %s", current_seed(), text(__VA_ARGS__));                            \
    } while (0)

/* Calls `play` with one seed after another, each time for at most `rounds_per_seed` rounds. */
void play_seeds(void (*play)(unsigned rounds), unsigned default_rounds, unsigned rounds_per_seed);
void use_seed(unsigned seed);
unsigned current_seed(void);
unsigned random_below(unsigned limit);
bool one_in(unsigned count);
const char *random_word(const char *const *words);

/* Prints a line if MODEL_TRACE is set, so that a failure can be followed. */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs a script on the host, which must succeed, and returns its stdout. The host's git reads none
 * of this machine's settings. */
const char *host_output(const char *directory, const char *script);
/* Wraps a script of random edits, any of which may be impossible. */
const char *best_effort(const char *script);
/* Starts a sandbox that reviews the project at /workspace. */
hutch_sandbox *start_reviewing(const char *project);
