#include "server/rpc.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/cancel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/poll.h"
#include "server/input.h"
#include "server/pool.h"

enum {
    CALLS_MAX = 2048,
    FILES_PER_CALL = 6,
    TICK_MS = 5000,
    TICK_POLL_MS = 1000,
    GRACE_POLL_MS = 5,

    /* A request this small is not counted against request_budget, so that one that would free
     * memory, such as a kill, is not refused for lack of it. CALLS_MAX still applies. */
    SMALL_REQUEST_BYTES = 8 << 10,
    BUDGET_WAIT_MS = 2000,
    BUDGET_POLL_MS = 2,
};

/* This limits the memory of the parsed requests that are under way. It has room for the largest
 * message that input.h allows. docs/serve.md states the limit. */
static struct budget request_budget = { .limit_bytes = 128 << 20 };

static const struct rpc_protocol *protocol;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t calls_changed = PTHREAD_COND_INITIALIZER;
static const hutch_cancel *shutdown_token;
static struct hutch__list calls;
static bool has_stopped_reading;

void rpc_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void rpc_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void rpc_wait(void)
{
    pthread_cond_wait(&calls_changed, &mutex);
}

void rpc_wake_all(void)
{
    pthread_cond_broadcast(&calls_changed);
}

struct rpc_call *rpc_find(const json_t *id)
{
    LIST_EACH(rpc_call, call, &calls) {
        if (json_equal(call->id, id))
            return call;
    }
    return NULL;
}

void rpc_cancel(const json_t *id, bool wants_answer)
{
    rpc_lock();
    struct rpc_call *call = rpc_find(id);
    if (call) {
        call->drops_answer = !wants_answer;
        hutch_cancel_trigger(call->cancel);
        rpc_wake_all();
        budget_wake_cancelled();
    }
    rpc_unlock();
}

void rpc_end_with_client(struct rpc_call *call)
{
    rpc_lock();
    call->ends_with_client = true;
    if (has_stopped_reading)
        hutch_cancel_trigger(call->cancel);
    rpc_unlock();
}

/* The call leaves the list first, so that its id is free by the time the client has the answer. */
static void finish_call(struct rpc_call *call, json_t *outcome)
{
    rpc_lock();
    hutch__list_remove(&calls, &call->node);
    rpc_unlock();
    if (call->drops_answer)
        json_decref(outcome);
    else
        answers_send(call->batch, call->id, outcome);
    if (call->batch)
        batch_unref(call->batch);
    hutch__close(&call->input[0]);
    hutch__close(&call->input[1]);
    hutch_cancel_free(call->cancel);
    json_decref(call->params);
    json_decref(call->header);
    reservation_clear(&call->request_memory);
    reservation_clear(&call->result_memory);
    free(call);
}

void rpc_mark_followed_by_stop(const struct rpc_call *stop_call, const char *sandbox_parameter)
{
    json_int_t sandbox = json_integer_value(json_object_get(stop_call->params, sandbox_parameter));
    LIST_EACH(rpc_call, call, &calls) {
        if (call != stop_call &&
            json_integer_value(json_object_get(call->params, sandbox_parameter)) == sandbox)
            call->is_followed_by_stop = true;
    }
}

static int wait_for_budget(const struct rpc_call *call, struct budget *budget, size_t bytes,
                           hutch_error **err)
{
    bool has_waited = false;
    HUTCH_TRY(budget_take(budget, bytes, call->cancel, &has_waited, err));
    if (!has_waited || !call->is_followed_by_stop)
        return 0;
    /* A later request stops this sandbox, and that stop may be what freed the memory. Running this
     * request now would start the sandbox again. */
    budget_release(budget, bytes);
    return hutch__fail(err, HUTCH_ECANCELLED,
                       "the request was still waiting for memory when its sandbox was stopped, and "
                       "has not run");
}

int rpc_reserve_result(struct rpc_call *call, struct budget *budget, size_t bytes,
                       hutch_error **err)
{
    HUTCH_TRY(wait_for_budget(call, budget, bytes, err));
    call->result_memory = (struct reservation){ .budget = budget, .bytes = bytes };
    return 0;
}

static void run_call(void *argument)
{
    struct rpc_call *call = argument;
    HUTCH_AUTO(hutch_error) error = NULL;
    /* A request that is not urgent waits here while too many answers are waiting for the client to
     * read them. Taking 0 bytes does that: it blocks until the budget is within its limit. */
    if (!call->is_urgent && wait_for_budget(call, answers_unread_budget(), 0, &error) < 0) {
        finish_call(call, rpc_failure(error));
        return;
    }
    json_t *outcome = protocol->answer(call);
    finish_call(call, outcome);
}

/* Reserves memory for a parsed request, and returns false if there is none. The wait blocks the
 * reading of stdin, so it is short: the running requests may need a later message before they can
 * end. Once a wait has failed, requests are refused without waiting until one fits again. */
static bool reserve_for_request(json_t *message, struct reservation *out)
{
    static bool last_wait_failed;
    size_t bytes = message_memory_bytes(message);
    if (bytes <= SMALL_REQUEST_BYTES)
        return true;
    uint64_t deadline = hutch__now_ms();
    if (!last_wait_failed)
        deadline += BUDGET_WAIT_MS;
    while (!budget_try_take(&request_budget, bytes)) {
        if (hutch__now_ms() >= deadline ||
            hutch__cancel_sleep(shutdown_token, BUDGET_POLL_MS, NULL) < 0) {
            last_wait_failed = true;
            return false;
        }
    }
    last_wait_failed = false;
    *out = (struct reservation){ .budget = &request_budget, .bytes = bytes };
    return true;
}

/* Hands the request to a thread and returns NULL, or returns the error with which it is refused. */
static json_t *begin_call(json_t *message, struct batch *batch)
{
    static const char too_many[] =
        "the server has too many requests under way; wait for some to end";
    json_t *params = json_object_get(message, "params");
    if (params && !json_is_object(params) && !json_is_null(params))
        return rpc_error(RPC_INVALID_PARAMS, "params must be an object", NULL);
    HUTCH_CLEANUP(reservation_clear) struct reservation memory = { 0 };
    if (!reserve_for_request(message, &memory))
        return rpc_limit_error(
            "the requests under way leave no room for this one in the server's 128 MiB; "
            "wait for some to end, and send it again");
    HUTCH_AUTO_FREE struct rpc_call *call = malloc(sizeof(*call));
    HUTCH_AUTO(hutch_cancel) cancel = NULL;
    /* Two threads must not drop references to one jansson value, so the call gets copies. */
    json_auto_t *header = json_pack("{soso}", "id", json_deep_copy(json_object_get(message, "id")),
                                    "method", json_deep_copy(json_object_get(message, "method")));
    if (!call || !header)
        return rpc_limit_error(too_many);
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch_cancel_new(&cancel, &error) < 0)
        return rpc_limit_error(hutch_error_message(error));
    rpc_lock();
    if (calls.count >= CALLS_MAX) {
        rpc_unlock();
        return rpc_limit_error(too_many);
    }
    if (rpc_find(json_object_get(message, "id"))) {
        rpc_unlock();
        return rpc_error(RPC_INVALID_REQUEST,
                         "a request with this id is under way; give each its own", NULL);
    }
    struct rpc_call *accepted = HUTCH_TAKE(call);
    *accepted =
        (struct rpc_call){ .id = json_object_get(header, "id"),
                           .method = hutch__json_string(header, "method"),
                           .params = json_is_object(params) ? json_incref(params) : json_object(),
                           .cancel = HUTCH_TAKE(cancel),
                           .batch = batch,
                           .request_memory = memory,
                           .input = { -1, -1 } };
    /* The call now owns the reservation, so the cleanup of `memory` must not release it. */
    memory.budget = NULL;
    accepted->header = HUTCH_TAKE(header);
    /* The message's reference is dropped now, so that only the call's thread holds `params`. */
    json_object_del(message, "params");
    hutch__list_add(&calls, &accepted->node);
    if (batch)
        batch_ref(batch);
    if (protocol->prepare)
        protocol->prepare(accepted);
    rpc_unlock();
    if (!pool_run(run_call, accepted))
        finish_call(accepted, rpc_limit_error(too_many));
    return NULL;
}

static bool is_valid_id(const json_t *id)
{
    return json_is_string(id) || json_is_number(id);
}

/* This also accepts a notification, which is a request without an id. */
static bool is_valid_request(const json_t *message)
{
    const json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");
    if (strcmp(hutch__json_string_or(message, "jsonrpc", ""), "2.0") != 0)
        return false;
    if (!json_is_string(method) || strlen(json_string_value(method)) != json_string_length(method))
        return false;
    return !id || is_valid_id(id);
}

static void handle_message(json_t *message, struct batch *batch)
{
    json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");

    /* The server sends no requests, so it ignores any answer that a client sends. */
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    json_t *refusal = NULL;
    if (!is_valid_request(message))
        refusal = rpc_error(RPC_INVALID_REQUEST,
                            "a request is an object with jsonrpc \"2.0\", a method, and a string "
                            "or a number as its id",
                            NULL);
    else if (id)
        refusal = begin_call(message, batch);
    else
        protocol->on_notification(json_string_value(method), json_object_get(message, "params"));
    if (refusal)
        answers_send(batch, is_valid_id(id) ? id : NULL, refusal);
}

static void handle_batch(const json_t *messages)
{
    struct batch *batch = json_array_size(messages) <= CALLS_MAX ? batch_new() : NULL;
    if (!batch) {
        answers_send(
            NULL, NULL,
            rpc_error(RPC_INVALID_REQUEST, "a batch holds at most 2048 requests; split it", NULL));
        return;
    }
    for (size_t i = 0; i < json_array_size(messages); i++)
        handle_message(json_array_get(messages, i), batch);
    batch_unref(batch);
}

static void refuse_line(const char *line, size_t length, int code, const char *message)
{
    json_auto_t *id = message_recover_id(line, length);
    answers_send(NULL, id, rpc_error(code, message, NULL));
}

static void handle_line(const char *line, size_t length, bool is_oversized)
{
    if (is_oversized) {
        refuse_line(line, length, RPC_INVALID_REQUEST,
                    "the message is over 32 MiB; send its data in parts");
        return;
    }
    if (message_count_values(line, length) > MESSAGE_VALUES_MAX) {
        refuse_line(line, length, RPC_INVALID_REQUEST,
                    "the message has over 200,000 JSON values; send its data in parts");
        return;
    }
    json_error_t syntax_error;
    json_auto_t *message = NULL;
    size_t flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;
    if (hutch__json_parse(line, length, flags, &message, &syntax_error, NULL) < 0) {
        refuse_line(line, length, RPC_SERVER_ERROR, "out of memory");
    } else if (json_array_size(message)) {
        handle_batch(message);
    } else if (message) {
        handle_message(message, NULL);
    } else {
        /* jansson's message quotes the input, which could hold a secret. */
        char *quotation = strstr(syntax_error.text, " near ");
        if (quotation)
            *quotation = '\0';
        char text[256];
        snprintf(text, sizeof(text), "the line is not valid JSON: %s", syntax_error.text);
        refuse_line(line, length, RPC_PARSE_ERROR, text);
    }
}

static void tick_calls(void)
{
    rpc_lock();
    LIST_EACH(rpc_call, call, &calls)
        protocol->on_tick(call);
    rpc_unlock();
}

enum call_selection { CALLS_THAT_NEED_CLIENT, ALL_CALLS };

static void cancel_calls(enum call_selection selection)
{
    rpc_lock();
    has_stopped_reading = true;
    LIST_EACH(rpc_call, call, &calls) {
        if (selection == ALL_CALLS || call->needs_client || call->ends_with_client)
            hutch_cancel_trigger(call->cancel);
    }
    rpc_wake_all();
    budget_wake_cancelled();
    rpc_unlock();
}

static bool has_calls(void)
{
    rpc_lock();
    bool any = calls.count > 0;
    rpc_unlock();
    return any;
}

/* By default glibc keeps large freed blocks in each thread's arena, which nearly doubles the memory
 * that results take. These settings return such blocks to the kernel. The blocks of streamed output
 * are smaller, and are still reused. */
static void make_malloc_release_large_blocks(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
#endif
}

/* Returns when stdin ends, shutdown_token is triggered, or stdout loses its reader. */
static void read_messages(void)
{
    struct line_reader reader = { .on_line = handle_line };
    /* With no events asked for, stdout reports only that its reader has gone. On macOS it reports
     * nothing, so the loop also checks each second while a call is under way. */
    struct pollfd fds[] = { { .fd = hutch__cancel_fd(shutdown_token), .events = POLLIN },
                            { .fd = STDOUT_FILENO },
                            { .fd = STDIN_FILENO, .events = POLLIN } };
    uint64_t ticked_at_ms = hutch__now_ms();
    bool stdin_is_open = true;
    while (stdin_is_open && !fds[0].revents && !hutch__has_lost_reader(STDOUT_FILENO)) {
        int timeout_ms = has_calls() ? TICK_POLL_MS : -1;
        if (hutch__poll(fds, HUTCH_COUNT(fds), timeout_ms) > 0 && fds[2].revents)
            stdin_is_open = line_reader_read(&reader);
        if (protocol->on_tick && hutch__now_ms() - ticked_at_ms >= TICK_MS) {
            ticked_at_ms = hutch__now_ms();
            tick_calls();
        }
    }
    hutch__buf_clear(&reader.pending);
}

/* Waits for the calls to end, for at most the protocol's grace_ms. It gives up sooner if
 * shutdown_token is triggered or stdout loses its reader. */
static void wait_for_calls(void)
{
    uint64_t began_ms = hutch__now_ms();
    while (hutch__now_ms() - began_ms < protocol->grace_ms && has_calls()) {
        if (hutch__has_lost_reader(STDOUT_FILENO) ||
            hutch__cancel_sleep(shutdown_token, GRACE_POLL_MS, NULL) < 0)
            return;
    }
}

void rpc_serve(const struct rpc_protocol *served, const hutch_cancel *shutdown)
{
    protocol = served;
    shutdown_token = shutdown;
    answers_init(shutdown);
    hutch__raise_open_file_limit((size_t)CALLS_MAX * FILES_PER_CALL);
    make_malloc_release_large_blocks();
    int stdout_flags = fcntl(STDOUT_FILENO, F_GETFL);
    if (!isatty(STDOUT_FILENO))
        hutch__set_nonblocking(STDOUT_FILENO);

    read_messages();
    cancel_calls(CALLS_THAT_NEED_CLIENT);
    wait_for_calls();
    cancel_calls(ALL_CALLS);
    if (protocol->on_shutdown)
        protocol->on_shutdown();
    pool_finish();
    fcntl(STDOUT_FILENO, F_SETFL, stdout_flags);
}
