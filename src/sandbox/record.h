/* A file per id. It says where the sandbox is kept, so that the id alone finds it, and holds what
 * can change after creation: the remembered options, and whether the sandbox is still ephemeral.
 * Everything else takes those facts from here. Writers hold the container's lock. */
#pragma once

#include "sandbox/sandbox.h"

/* NULL if there is none. A damaged one counts as none, since labels can stand in for it. */
json_t *hutch__record_read(const char *home, const char *id);
/* The same, and also NULL if the record is about another container. */
json_t *hutch__record_of(const struct hutch__call *call, const char *id,
                         const char *container_name);
/* Whether it is of the call's engine, namespace and context. */
bool hutch__record_is_of(const json_t *record, const struct hutch__call *call);
/* A copy of `options` with the record's namespace and context. */
json_t *hutch__record_place(const json_t *record, const json_t *options);

/* Whether the container may be deleted once its owner has gone. */
bool hutch__record_says_ephemeral(const struct hutch__call *call,
                                  const struct hutch__container *container);
/* In milliseconds; 0 is none. The call's options stand in for a record that is missing. */
uint64_t hutch__record_idle_timeout(const struct hutch__call *call, const char *container_name);

/* Whether a start by this object would leave the record of the existing container as it is. */
bool hutch__record_is_current(const hutch_sandbox *sandbox, const struct hutch__call *call,
                              const struct hutch__container *container);
/* Stores what a start by this object changes, and writes nothing if that is nothing. */
int hutch__record_update(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, hutch_error **err);
/* Writes the record of an ephemeral container that this object is about to create. */
int hutch__record_create(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         hutch_error **err);
int hutch__record_save(const char *home, const char *id, const json_t *record, hutch_error **err);
/* Only if the record is about this container. The owner's lock file goes with it. */
void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name);
struct hutch__path hutch__record_path(const char *home, const char *id);
