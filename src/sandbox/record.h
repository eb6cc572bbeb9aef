/* A file per id that says where its sandbox is kept, so that the id alone finds it. Writers hold
 * the container's lock. */
#pragma once

#include "sandbox/sandbox.h"

/* NULL if there is none. A damaged one counts as none, since labels can stand in for it. */
json_t *hutch__record_read(const char *home, const char *id);
/* Whether saving would change nothing. */
bool hutch__record_is_current(const hutch_sandbox *sandbox, const char *home);
int hutch__record_save(const hutch_sandbox *sandbox, const char *home, hutch_error **err);
/* Only if the record is about this container. */
void hutch__record_remove(const struct hutch__call *call, const char *id,
                          const char *container_name);
/* Whether it is of the call's engine, namespace and context. */
bool hutch__record_is_of(const json_t *record, const struct hutch__call *call);
/* A copy of `options` with the record's namespace and context. */
json_t *hutch__record_place(const json_t *record, const json_t *options);
/* A descriptor that says, while it is open, that the sandbox's owner lives; or -1. */
int hutch__record_hold(const char *home, const char *id);
bool hutch__record_is_held(const char *home, const char *id);
