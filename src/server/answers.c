#include "server/answers.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/buf.h"
#include "base/cancel.h"

enum { STOP_WAIT_MS = 500 };

/* The answers to an array of requests go out together. */
struct batch {
    struct hutch__buf answers; /* the text so far, without its closing bracket */
    size_t reserved_bytes;
    size_t references;
};

/* docs/serve.md states these limits. */
static struct budget unread_memory = { .limit_bytes = 16 << 20 };
static struct budget batch_memory = { .limit_bytes = 128 << 20 };

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
static const hutch_cancel *stopping;

void answers_begin(const hutch_cancel *stop)
{
    stopping = stop;
}

struct budget *answers_unread_memory(void)
{
    return &unread_memory;
}

/* After a stop, a client that does not read gets nothing more, so no line is cut in two. One that
 * has gone is seen by the reading thread. */
static void write_out(const char *bytes, size_t length)
{
    static bool given_up;
    struct pollfd fds[] = { { STDOUT_FILENO, POLLOUT }, { hutch__cancel_fd(stopping), POLLIN } };
    while (length && !given_up) {
        ssize_t sent = write(STDOUT_FILENO, bytes, length);
        if (sent >= 0) {
            bytes += sent;
            length -= (size_t)sent;
        } else if (errno != EAGAIN) {
            given_up = errno != EINTR;
        } else if (poll(fds, HUTCH_COUNT(fds), -1) > 0 && !fds[0].revents) {
            given_up = poll(fds, 1, STOP_WAIT_MS) == 0;
        }
    }
}

static void send_line(const char *line, size_t length)
{
    budget_charge(&unread_memory, length);
    pthread_mutex_lock(&writing);
    write_out(line, length);
    pthread_mutex_unlock(&writing);
    budget_release(&unread_memory, length);
}

/* Frees the message, so that only its text waits for the client. NULL without memory. */
static char *text_of(json_t *message)
{
    char *text = NULL;
    hutch__json_dump(message, &text, NULL);
    json_decref(message);
    return text;
}

static void send_message(json_t *message)
{
    HUTCH_AUTO_FREE char *text = text_of(message);
    if (!text)
        return;
    size_t length = strlen(text);
    text[length] = '\n';
    send_line(text, length + 1);
}

void rpc_notify(const char *method, json_t *params)
{
    send_message(json_pack("{ssssso}", "jsonrpc", "2.0", "method", method, "params", params));
}

json_t *rpc_result(json_t *result)
{
    return json_pack("{so}", "result", result);
}

json_t *rpc_error(int code, const char *message, json_t *data)
{
    return json_pack("{s{sisoso*}}", "error", "code", code, "message",
                     hutch__json_text(message, strlen(message)), "data", data);
}

json_t *rpc_failure(const hutch_error *error)
{
    int code = hutch_error_code(error);
    int exit_code = hutch_error_exit_code(error);
    return rpc_error(code == HUTCH_EINVALID ? RPC_INVALID_PARAMS : RPC_SERVER_ERROR,
                     hutch_error_message(error),
                     json_pack("{ssso*}", "code", hutch_code_name(code), "exitCode",
                               exit_code ? json_integer(exit_code) : NULL));
}

json_t *rpc_limit_error(const char *message)
{
    return rpc_error(RPC_SERVER_ERROR, message, json_pack("{ss}", "code", "limit"));
}

struct batch *batch_new(void)
{
    struct batch *batch = malloc(sizeof(*batch));
    if (batch)
        *batch = (struct batch){ .references = 1 };
    return batch;
}

void batch_hold(struct batch *batch)
{
    batch->references++;
}

void batch_let_go(struct batch *batch)
{
    rpc_lock();
    bool is_last = !--batch->references;
    rpc_unlock();
    if (!is_last)
        return;
    if (batch->answers.length) {
        hutch__buf_append(&batch->answers, "]\n", 2);
        if (!batch->answers.failed)
            send_line(batch->answers.data, batch->answers.length);
    }
    hutch__buf_clear(&batch->answers);
    budget_release(&batch_memory, batch->reserved_bytes);
    free(batch);
}

/* Takes `outcome` over. */
static json_t *answer_message(json_t *id, json_t *outcome)
{
    json_t *message = json_pack("{ssso?}", "jsonrpc", "2.0", "id", json_deep_copy(id));
    json_object_update_new(message,
                           outcome ? outcome : rpc_error(RPC_SERVER_ERROR, "out of memory", NULL));
    return message;
}

/* It cannot wait for room, which only the end of this very batch may free. */
static void batch_add(struct batch *batch, json_t *id, json_t *outcome)
{
    static const char dropped[] =
        "the request has run, but its answer was dropped, because the answers of batches may take "
        "only 128 MiB; send such requests by themselves";
    HUTCH_AUTO_FREE char *text = text_of(answer_message(id, outcome));
    size_t length = text ? strlen(text) : 0;
    if (!budget_try(&batch_memory, length)) {
        free(text);
        text = text_of(answer_message(id, rpc_limit_error(dropped)));
        length = text ? strlen(text) : 0;
        budget_charge(&batch_memory, length);
    }
    if (!text)
        return;
    rpc_lock();
    batch->reserved_bytes += length;
    hutch__buf_append(&batch->answers, batch->answers.length ? "," : "[", 1);
    hutch__buf_append(&batch->answers, text, length);
    rpc_unlock();
}

void answers_send(struct batch *batch, json_t *id, json_t *outcome)
{
    if (batch)
        batch_add(batch, id, outcome);
    else
        send_message(answer_message(id, outcome));
}
