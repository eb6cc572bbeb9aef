/* Stopping the sandbox when nobody has used it for a while, and the request that sets that. */
#pragma once

#include "programs/guest/core/stream.h"

/* Around each thing that keeps the sandbox awake. */
void idle_hold(void);
void idle_let_go(void);
/* Returns when it next has to run. */
uint64_t idle_tick(void);
bool idle_has_struck(void);

extern const struct request_ops configure_request;
