/* What the JSON-RPC server writes to stdout: answers, batches of them, and notifications. */
#pragma once

#include "server/rpc.h"

/* After a trigger of `stop`, nothing waits long for a client that does not read. */
void answers_begin(const hutch_cancel *stop);
/* The text that is waiting for the client to read it. */
struct budget *answers_unread_memory(void);
/* Takes `outcome` over. With a batch, the answer goes out when the batch does. */
void answers_send(struct batch *batch, json_t *id, json_t *outcome);
json_t *rpc_limit_error(const char *message);

/* A new batch is held once, and goes out when its last holder lets go. NULL without memory. */
struct batch *batch_new(void);
/* It needs the lock. */
void batch_hold(struct batch *batch);
void batch_let_go(struct batch *batch);
