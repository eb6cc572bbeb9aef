/* JSON-RPC 2.0 over stdin and stdout, a message per line. One thread reads, and each request runs
 * on a thread of its own, since the library's functions block. There is one server in a process.
 * What the methods mean is left to a struct rpc_protocol, which mcp/mcp.c or serve/serve.c
 * supplies. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "server/answers.h"

/* A request that has been read and not yet answered. */
struct rpc_call {
    struct hutch__node node;
    json_t *header; /* an object that owns the values of `id` and `method` */
    json_t *id;
    const char *method;
    json_t *params; /* always an object */
    hutch_cancel *cancel;
    atomic_bool drops_answer; /* the client has cancelled the call, and wants no answer */
    struct batch *batch;      /* NULL if the request came alone */
    struct reservation request_memory;
    struct reservation result_memory; /* see rpc_reserve_result() */
    /* This is true if a later request stops this call's sandbox. If this call has had to wait for
     * memory, it must then not run, because it would start the sandbox again. */
    atomic_bool is_followed_by_stop;

    /* The functions of the rpc_protocol set the remaining members, under rpc_lock(). */
    /* The call ends other work or gives it input, so it begins even while too many answers are
     * waiting for the client to read them. */
    bool is_urgent;
    /* The call cannot end without a further message from the client, so it is cancelled as soon as
     * stdin ends. */
    bool needs_client;
    bool ends_with_client;         /* see rpc_end_with_client() */
    uint64_t unacknowledged_bytes; /* output that was sent and has had no `ack` yet */
    uint64_t progress_count;       /* how many progress notifications were sent */
    uint64_t overdue_at_ms;        /* when the call is cancelled for taking too long; 0 is never */
    atomic_bool is_overdue;
    int input[2]; /* the pipe for `streamInput`, or -1; closed with the call */
};

struct rpc_protocol {
    /* Optional. Runs on the reading thread, under rpc_lock(), before the call gets its thread. */
    void (*prepare)(struct rpc_call *call);
    /* Runs on the call's thread, and returns an outcome such as rpc_result() makes. */
    json_t *(*answer)(struct rpc_call *call);
    /* Runs on the reading thread. */
    void (*on_notification)(const char *method, const json_t *params);
    /* Optional. Runs every few seconds for each call under way, under rpc_lock(). */
    void (*on_tick)(struct rpc_call *call);
    /* Optional. Ends any work that the protocol itself has given to the thread pool. */
    void (*on_shutdown)(void);
    /* How long calls may go on after the end of stdin, while stdout has a reader. */
    uint64_t grace_ms;
};

/* Serves requests until stdin ends, stdout loses its reader, or `shutdown` is triggered. Returns
 * once every call has ended. */
void rpc_serve(const struct rpc_protocol *served, const hutch_cancel *shutdown);

/* Waits until `bytes` fit in `budget`, and takes them. The call holds them until its answer has
 * been written. */
int rpc_reserve_result(struct rpc_call *call, struct budget *budget, size_t bytes,
                       hutch_error **err);
/* Cancels the call with this id, if there is one. Without `wants_answer`, the client gets no answer
 * to that call. */
void rpc_cancel(const json_t *id, bool wants_answer);
/* Has the call cancelled when stdin ends, or now if it has already ended. */
void rpc_end_with_client(struct rpc_call *call);

/* One lock guards the list of calls. The caller of any function below rpc_unlock() must hold it. */
void rpc_lock(void);
void rpc_unlock(void);
struct rpc_call *rpc_find(const json_t *id);
/* `stop_call` stops a sandbox. This sets is_followed_by_stop on every other call for that sandbox.
 * `sandbox_parameter` names the integer parameter that says which sandbox a call is for. */
void rpc_mark_followed_by_stop(const struct rpc_call *stop_call, const char *sandbox_parameter);
/* Releases the lock, sleeps until rpc_wake_all() is called or any call is cancelled, and takes the
 * lock again. */
void rpc_wait(void);
void rpc_wake_all(void);
