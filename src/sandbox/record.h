/* A sandbox's record is a file that is named after the SHA-256 of its id. It says where the sandbox
 * is kept, so that the id alone finds it. It also holds what can change after creation: the options
 * with HUTCH_OPTION_RECORDED, and whether the sandbox is still ephemeral. All other code takes
 * those facts from the record. The record of a permanent fork also has "fork". Whoever writes a
 * record holds the container's lock. */
#pragma once

#include "sandbox/sandbox.h"

/* All zero if there is no record. */
struct hutch__record {
    json_t *document; /* the parsed file, which owns the two strings below */
    const char *engine;
    const char *container_name;
    struct hutch__spec *spec; /* only the options with HUTCH_OPTION_RECORDED */
};

void hutch__record_clear(struct hutch__record *record);
#define HUTCH_AUTO_RECORD(name) HUTCH_CLEANUP(hutch__record_clear) struct hutch__record name = { 0 }

/* A damaged record counts as none, since the container's labels can stand in for it. A failure to
 * read the file is an error, because otherwise a start could overwrite a good record. */
int hutch__record_read(const char *home, const char *id, struct hutch__record *out,
                       hutch_error **err);
/* The same, but a record that is about another container also counts as none. */
int hutch__record_of(const struct hutch__call *call, const char *id, const char *container_name,
                     struct hutch__record *out, hutch_error **err);
bool hutch__record_has_engine(const struct hutch__record *record, const char *engine);

/* Gives whether the container is still ephemeral, and so may be deleted once its owner has gone. */
int hutch__record_read_ephemeral(const struct hutch__call *call,
                                 const struct hutch__container *container, bool *out,
                                 hutch_error **err);
/* The same, for a caller to whom false is the safe answer if the record cannot be read. */
bool hutch__record_says_ephemeral(const struct hutch__call *call,
                                  const struct hutch__container *container);
/* Gives the recorded idle timeout, or that of the call's spec if there is no record. 0 means no
 * timeout. */
int hutch__record_idle_timeout_ms(const struct hutch__call *call, const char *container_name,
                                  uint64_t *out, hutch_error **err);

/* Whether a start by this object would leave the record of the existing container as it is. */
bool hutch__record_is_current(const hutch_sandbox *sandbox, const struct hutch__call *call,
                              const struct hutch__container *container);
/* Stores what a start by this object changes. If nothing changes, it writes nothing. */
int hutch__record_update(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, hutch_error **err);
/* Writes the record of an ephemeral container that this object is about to create. */
int hutch__record_create(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         hutch_error **err);
int hutch__record_save(const char *home, const char *id, const json_t *document, hutch_error **err);
/* Removes the record and the owner's lock file, unless the record is about another container or
 * cannot be read. */
void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name);
struct hutch__path hutch__record_path(const char *home, const char *id);
