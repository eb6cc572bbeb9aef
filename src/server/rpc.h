/* JSON-RPC 2.0 over stdin and stdout, a message per line. One thread reads, and each request runs
 * on a thread of its own, since the library's calls block. There is one server in a process. */
#pragma once

#include <stdatomic.h>

#include "base/json.h"
#include "base/list.h"
#include "server/budget.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_SERVER_ERROR = -32000,
};

struct rpc_call {
    struct hutch__node node;
    json_t *message;
    json_t *id;
    const char *method;
    json_t *params; /* an object */
    hutch_cancel *cancel;
    atomic_bool is_unanswered; /* the client wants no answer any more */
    struct batch *batch;
    struct reservation request_memory;
    struct reservation result_memory; /* for the protocol to take; held until the answer is out */
    /* A later request stops its sandbox. If this one has had to wait for memory, it must not run.
     */
    atomic_bool is_overtaken;
    /* For the protocol, under the lock. */
    bool is_urgent;    /* it ends or feeds other work, so it begins while answers are unread */
    bool needs_client; /* it cannot end without a further message */
    long long counter;
    int input[2]; /* a pipe that is closed with the call, or -1 */
};

struct rpc_protocol {
    /* On the reading thread, under the lock, before a request is handed on. Optional. */
    void (*admit)(struct rpc_call *call);
    /* Returns an object of `result` or `error`; NULL without memory. */
    json_t *(*answer)(struct rpc_call *call);
    /* On the reading thread. */
    void (*notified)(const char *method, const json_t *params);
    /* Every few seconds for each call under way, under the lock. Optional. */
    void (*tick)(struct rpc_call *call);
    /* Ends the work that it has given to the pool by itself. Optional. */
    void (*leaving)(void);
    /* How long calls may go on after the end of stdin, while stdout has a reader. */
    uint64_t grace_ms;
};

/* Returns after the end of stdin or a trigger of `stop`, once every call has ended. */
void rpc_serve(const struct rpc_protocol *served, const hutch_cancel *stop);

/* These take over their JSON. A notification blocks while the client does not read. */
void rpc_notify(const char *method, json_t *params);
json_t *rpc_result(json_t *result);
json_t *rpc_error(int code, const char *message, json_t *data);
/* The library's code and message. */
json_t *rpc_failure(const hutch_error *error);

/* Waits for room in `budget`, which the call then holds until its answer is out. */
int rpc_reserve_result(struct rpc_call *call, struct budget *budget, size_t bytes,
                       hutch_error **err);
/* Marks the earlier calls that have the same value of the parameter `name`. It needs the lock. */
void rpc_overtake(const struct rpc_call *later, const char *name);

/* The call that this thread is answering, or NULL. */
struct rpc_call *rpc_current(void);
/* These two need the lock. A wait lets go of it until the next rpc_wake() or cancel. */
struct rpc_call *rpc_find(const json_t *id);
void rpc_wait(void);
void rpc_wake(void);
void rpc_lock(void);
void rpc_unlock(void);
void rpc_cancel(const json_t *id, bool wants_answer);
