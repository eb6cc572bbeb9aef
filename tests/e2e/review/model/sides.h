/* A project of text files, a sandbox that reviews it, and the base that a model expects the two to
 * share. Every line that anyone writes is unique. The trees are as oracle.h describes them. */
#pragma once

#include "e2e/review/model/oracle.h"

/* These trees hold only the files that git does not ignore. They are never changed in place. */
struct trees {
    json_t *base;
    json_t *host;
    json_t *sandbox;
};

struct sides {
    const char *project;
    hutch_sandbox *sandbox;
    struct trees now;
    json_t *ignored;         /* every path that git would ignore */
    json_t *host_ignored;    /* the host's ignored files, which no call may change */
    json_t *sandbox_ignored; /* those that the sandbox has written, likewise */
    json_t *users_lines;     /* those that the host has written, and the sandbox has not touched */
    json_t *agents_lines;    /* those that the sandbox has written or removed */
    unsigned lines;
};

/* Makes a random project with random ignore rules, which is a repository for every other seed. */
void sides_begin(struct sides *sides);
/* Returns a script of random edits to the files of `tree`. */
const char *random_text_edits(struct sides *sides, const json_t *tree, unsigned count);
void run_on_the_host(struct sides *sides, const char *script);
void run_in_the_sandbox(struct sides *sides, const char *script);

/* These two return a side's reviewed files, after checking that its ignored ones are intact. */
json_t *look_at_host(const struct sides *sides);
json_t *look_at_sandbox(const struct sides *sides);

/* Returns the set of the unique lines, which leaves out conflict markers. */
json_t *lines_of(const json_t *tree);
void require_equal_trees(const char *what, const json_t *actual, const json_t *expected);
/* Sets one path of a tree, or deletes it if `content` is NULL. */
void put_file(json_t *tree, const char *path, json_t *content);
bool same_file(const json_t *one, const json_t *other, const char *path);
