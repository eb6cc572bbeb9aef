/* Reading the refs of a git directory, which may be a sandbox's. */
#pragma once

#include "base/error.h"

/* The length of an id of SHA-1, the only kind that libgit2 reads. */
enum { HUTCH_GIT_ID_DIGITS = 40 };

/* A ref that has neither an id nor a target is damaged. */
struct hutch__ref {
    char *name;
    char *target; /* of a symbolic ref, or NULL */
    char id[65];  /* or "" */
    bool is_packed;
};
void hutch__ref_clear(struct hutch__ref *ref);
#define HUTCH_AUTO_REF(name) HUTCH_CLEANUP(hutch__ref_clear) struct hutch__ref name = { 0 }
/* Reads a ref that has a file of its own, such as HEAD. If there is no such file, the name of the
 * result is NULL. */
int hutch__ref_read(int git_dir, const char *name, struct hutch__ref *out, hutch_error **err);

/* All that is under refs/, loose or packed, sorted by name. */
struct hutch__refs {
    struct hutch__ref *items;
    size_t count;
    size_t capacity;
};
void hutch__refs_clear(struct hutch__refs *refs);
#define HUTCH_AUTO_REFS(name) HUTCH_CLEANUP(hutch__refs_clear) struct hutch__refs name = { 0 }
/* It fails if there are more than a million. */
int hutch__refs_read(int git_dir, struct hutch__refs *out, hutch_error **err);
const struct hutch__ref *hutch__refs_find(const struct hutch__refs *refs, const char *name);
/* Follows a symbolic ref. It returns NULL if the ref leads to one that does not exist. */
const struct hutch__ref *hutch__refs_resolve(const struct hutch__refs *refs,
                                             const struct hutch__ref *ref);

/* If `text` starts with an object id, of SHA-1 or of SHA-256, this copies it and returns what
 * follows. Otherwise it returns NULL. */
const char *hutch__git_parse_id(const char *text, char out[65]);
/* Whether `git branch` would take the name. */
bool hutch__git_is_branch_name(const char *name);
