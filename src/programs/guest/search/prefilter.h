/* The prefilter finds the few lines that can match a pattern, because regexec() is far too slow to
 * see all of them. It may let through a line that does not match, but never drops one that does.
 *
 * A needle is a run of bytes, each of which lies in a range. A needle set is a condition on a line:
 * the line must contain at least one of the set's needles. A prefilter holds the most selective
 * conditions that follow from the pattern. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NEEDLE_LENGTH_MAX = 16,
    NEEDLES_MAX = 32,
    PREFILTER_SETS_MAX = 3,
    /* The functions below read up to this many bytes beyond the end of a text, and ignore them. */
    PREFILTER_PADDING = 128,
    /* An ASCII letter is in lower case if it has this bit. */
    LOWER_CASE_BIT = 0x20,
};

/* A byte is in the range if `byte | fold` lies between `low` and `high`. */
struct byte_range {
    uint8_t fold; /* This is 0 or LOWER_CASE_BIT. */
    uint8_t low;
    uint8_t high;
};

struct needle {
    struct byte_range bytes[NEEDLE_LENGTH_MAX];
    uint8_t length;
    uint8_t probes[2]; /* These are the places of the two rarest bytes. */
};

struct needle_set {
    struct needle needles[NEEDLES_MAX];
    size_t count;
    double frequency; /* This estimates the share of a text's places at which a needle begins. */
};

struct prefilter {
    struct needle_set sets[PREFILTER_SETS_MAX]; /* The rarest set is the first. */
    size_t count;
};

/* Adds the condition that a line contains `needle`. An empty needle is no condition. */
void prefilter_require_needle(struct prefilter *prefilter, const struct needle *needle);
/* Makes `prefilter` pass only the lines that `other` passes too. */
void prefilter_intersect(struct prefilter *prefilter, const struct prefilter *other);
/* Makes `prefilter` also pass the lines that `other` passes. */
void prefilter_unite(struct prefilter *prefilter, const struct prefilter *other);

/* Returns a place in the first line that meets the rarest condition, or NULL. */
const char *prefilter_find(const struct prefilter *prefilter, const char *text, const char *end);
/* Returns whether a line that prefilter_find() has found also meets the other conditions. */
bool prefilter_confirm(const struct prefilter *prefilter, const char *line, const char *end);

/* Counts how often `byte` occurs, with vectors as the prefilter uses them. It needs no padding. */
size_t count_bytes(const char *text, size_t length, char byte);
