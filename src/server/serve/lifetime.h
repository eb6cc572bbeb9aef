/* Whether a handle's sandbox is destroyed with it: the parameter `destroyOnExit` of sandbox.new. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct lifetime {
    bool destroys_on_exit;
    bool has_generated_id;      /* so no other client can have made a sandbox with this id */
    atomic_bool is_clients_own; /* this object created the sandbox, or has resumed it */
    atomic_bool is_kept;        /* sandbox.close had `keep` */
};

/* This is the object's `on_start`, and its user data is the struct lifetime. */
void lifetime_note_start(void *user_data, hutch_sandbox *sandbox, hutch_outcome outcome);
/* Destroys the sandbox if `destroyOnExit` calls for that. */
void lifetime_end(const struct lifetime *lifetime, hutch_sandbox *sandbox);
