/* The objects that a request about commits can read: those of the host's repository, and the copies
 * of a sandbox's in the quarantine. Only these two directories of objects are opened, and never a
 * repository, so no config, ref or graft has any effect. */
#pragma once

#include "programs/git/commits/format.h"
#include "programs/git/commits/id_map.h"
#include "programs/git/handler.h"

struct store {
    git_odb *host;
    git_odb *all;
    struct id_map shallow; /* the commits whose parents the host does not have */
};

/* Reads the fields with which each such request begins: string the host's directory of objects,
 * string the quarantine, string the text of the host's file "shallow". Each may be empty. */
int store_open(struct store *store, struct hutch__reader *in, hutch_error **err);
void store_clear(struct store *store);
#define AUTO_STORE(name) HUTCH_CLEANUP(store_clear) struct store name = { 0 }

bool store_host_has(const struct store *store, const git_oid *id);
bool store_has(const struct store *store, const git_oid *id);

struct object {
    git_odb_object *handle;
    git_object_t type;
    struct hutch__reader bytes;
};
void object_clear(struct object *object);
#define AUTO_OBJECT(name) HUTCH_CLEANUP(object_clear) struct object name = { 0 }

/* Reads an object, and checks that its id is the hash of its content. `type` may be GIT_OBJECT_ANY.
 * It fails with HUTCH_ENOT_FOUND if the object is missing, and with HUTCH_ELIMIT if it has more
 * than 1 GiB. */
int store_read(const struct store *store, const git_oid *id, git_object_t type, struct object *out,
               hutch_error **err);
/* Checks the type without reading the content, and gives the size. */
int store_examine(const struct store *store, const git_oid *id, git_object_t type, size_t *size,
                  hutch_error **err);
/* Follows tags. *is_commit is false if they lead to an object of another type. */
int store_peel(const struct store *store, git_oid *id, bool *is_commit, hutch_error **err);

/* Reads a string that is an id. An empty one gives an id of zeros. */
git_oid read_id(struct hutch__reader *in);
