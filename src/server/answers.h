/* What the JSON-RPC server writes to stdout: answers, batches of answers, and notifications.
 * Every function here takes ownership of the JSON values that it is given, except an `id`. */
#pragma once

#include "base/json/json.h"
#include "server/budget.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_SERVER_ERROR = -32000,
};

/* These make an outcome, which is a JSON object with the member `result` or `error`. They return
 * NULL if memory runs out. */
json_t *rpc_result(json_t *result);
json_t *rpc_error(int code, const char *message, json_t *data);
json_t *rpc_limit_error(const char *message);
/* The outcome has the library's message, and its code and reason as `data`. */
json_t *rpc_failure(const hutch_error *error);

/* A batch collects the answers to an array of requests, and sends them together when its last
 * reference is dropped. batch_new() returns a batch with one reference, or NULL if memory runs
 * out. */
struct batch *batch_new(void);
void batch_ref(struct batch *batch);
void batch_unref(struct batch *batch);

/* `shutdown` is the cancel token that shuts the server down. Once it is triggered, a write gives up
 * if the client reads nothing for 500 ms. */
void answers_init(const hutch_cancel *shutdown);
/* This budget counts the text that is waiting for the client to read it. */
struct budget *answers_unread_budget(void);
/* These two write to stdout, and block while the client does not read. But an answer that has a
 * `batch` is only added to it. `batch` is NULL for a request that came alone. */
void answers_send(struct batch *batch, json_t *id, json_t *outcome);
void rpc_notify(const char *method, json_t *params);
