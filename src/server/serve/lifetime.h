/* When a handle's object may create its sandbox, and when it destroys it: the parameters
 * `createOnce`, `resume` and `destroyOnExit` of sandbox.new. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct lifetime {
    bool destroys_on_exit;
    bool creates_once;     /* the object then has HUTCH_SANDBOX_MANUAL_START */
    bool starts_on_demand; /* the server makes the starts that this flag holds back */
    bool has_generated_id; /* so no other client can have made a sandbox with this id */
    hutch_config *config;  /* with the id, to look for the sandbox; NULL unless `creates_once` */
    atomic_bool has_existed;
    atomic_bool is_clients_own; /* this object created the sandbox, or has resumed it */
    atomic_bool is_kept;        /* sandbox.close had `keep` */
};

/* This is the object's `on_start`, and its user data is the struct lifetime. */
void lifetime_note_start(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome);
/* Like hutch_sandbox_start(), but with `creates_once` it fails with HUTCH_ENOT_FOUND instead of
 * replacing a sandbox that has been destroyed. */
int lifetime_start(struct lifetime *lifetime, hutch_sandbox *sandbox, hutch_outcome *outcome,
                   hutch_cancel *cancel, hutch_error **err);
/* Destroys the sandbox if `destroyOnExit` calls for that, and frees the members. */
void lifetime_end(struct lifetime *lifetime, hutch_sandbox *sandbox);
