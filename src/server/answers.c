#include "server/answers.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/buf.h"
#include "base/cancel.h"

enum { SHUTDOWN_WAIT_MS = 500 };

struct batch {
    struct hutch__buf answers; /* the text so far, without its closing bracket */
    size_t reserved_bytes;
    size_t references;
};

/* These bound the output that the client has not read yet, and the answers that wait for the rest
 * of their batch. docs/serve.md states both limits. */
static struct budget unread_budget = { .limit_bytes = 16 << 20 };
static struct budget batch_budget = { .limit_bytes = 128 << 20 };

static pthread_mutex_t stdout_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t batch_mutex = PTHREAD_MUTEX_INITIALIZER;
static const hutch_cancel *shutdown_token;

void answers_init(const hutch_cancel *shutdown)
{
    shutdown_token = shutdown;
}

struct budget *answers_unread_budget(void)
{
    return &unread_budget;
}

/* Writes all the bytes, or gives up. It gives up if the server is shutting down and the client does
 * not read, or if the client has gone, which the thread that reads stdin notices by itself. After
 * that it writes nothing more, so that no message follows half a line. */
static void write_stdout(const char *bytes, size_t length)
{
    static bool has_given_up;
    struct pollfd fds[] = { { .fd = STDOUT_FILENO, .events = POLLOUT },
                            { .fd = hutch__cancel_fd(shutdown_token), .events = POLLIN } };
    while (length && !has_given_up) {
        ssize_t sent = write(STDOUT_FILENO, bytes, length);
        if (sent >= 0) {
            bytes += sent;
            length -= (size_t)sent;
        } else if (errno != EAGAIN) {
            has_given_up = errno != EINTR;
        } else if (poll(fds, HUTCH_COUNT(fds), -1) > 0 && !fds[0].revents) {
            has_given_up = poll(fds, 1, SHUTDOWN_WAIT_MS) == 0;
        }
    }
}

static void send_line(const char *line, size_t length)
{
    budget_charge(&unread_budget, length);
    pthread_mutex_lock(&stdout_mutex);
    write_stdout(line, length);
    pthread_mutex_unlock(&stdout_mutex);
    budget_release(&unread_budget, length);
}

/* Serialises the message and frees it, so that only the text stays in memory while the client is
 * slow to read. Returns NULL if memory runs out. */
static char *message_to_text(json_t *message)
{
    char *text = NULL;
    hutch__json_dump(message, &text, NULL);
    json_decref(message);
    return text;
}

static void send_message(json_t *message)
{
    HUTCH_AUTO_FREE char *text = message_to_text(message);
    if (!text)
        return;
    size_t length = strlen(text);
    /* The newline replaces the terminating NUL, which send_line() does not need. */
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
    json_t *data = json_pack("{ss}", "code", hutch_code_name(code));
    hutch__json_set_text(&data, "reason", hutch_reason_name(hutch_error_reason(error)));
    if (exit_code)
        hutch__json_merge(&data, json_pack("{si}", "exitCode", exit_code));
    const struct hutch__program_output *output = hutch__error_output(error);
    if (output) {
        hutch__json_set_text(&data, "stdout", output->out);
        hutch__json_set_text(&data, "stderr", output->errors);
    }
    return rpc_error(code == HUTCH_EINVALID ? RPC_INVALID_PARAMS : RPC_SERVER_ERROR,
                     hutch_error_message(error), data);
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

void batch_ref(struct batch *batch)
{
    pthread_mutex_lock(&batch_mutex);
    batch->references++;
    pthread_mutex_unlock(&batch_mutex);
}

void batch_unref(struct batch *batch)
{
    pthread_mutex_lock(&batch_mutex);
    batch->references--;
    bool is_last = batch->references == 0;
    pthread_mutex_unlock(&batch_mutex);
    if (!is_last)
        return;
    if (batch->answers.length) {
        hutch__buf_append(&batch->answers, "]\n", 2);
        if (!batch->answers.failed)
            send_line(batch->answers.data, batch->answers.length);
    }
    hutch__buf_clear(&batch->answers);
    budget_release(&batch_budget, batch->reserved_bytes);
    free(batch);
}

static json_t *response_or_null(const json_t *id, json_t *outcome)
{
    json_t *message =
        json_pack("{ssso}", "jsonrpc", "2.0", "id", id ? json_deep_copy(id) : json_null());
    hutch__json_merge(&message, outcome);
    return message;
}

/* Wraps `outcome` in a JSON-RPC response, and takes ownership of it. If memory runs out, the
 * outcome is freed, which usually leaves enough memory to answer with an error instead. */
static json_t *answer_message(json_t *id, json_t *outcome)
{
    json_t *message = response_or_null(id, outcome);
    return message ? message
                   : response_or_null(id, rpc_error(RPC_SERVER_ERROR, "out of memory", NULL));
}

/* If the budget is full, the answer is replaced with an error. Waiting could deadlock, because the
 * memory may be held by this same batch, which cannot finish without this answer. */
static void batch_add(struct batch *batch, json_t *id, json_t *outcome)
{
    static const char dropped[] =
        "the request has run, but its answer was dropped, because the answers of batches may take "
        "only 128 MiB; send such requests by themselves";
    HUTCH_AUTO_FREE char *text = message_to_text(answer_message(id, outcome));
    size_t length = text ? strlen(text) : 0;
    if (!budget_try_take(&batch_budget, length)) {
        free(text);
        text = message_to_text(answer_message(id, rpc_limit_error(dropped)));
        length = text ? strlen(text) : 0;
        budget_charge(&batch_budget, length);
    }
    if (!text)
        return;
    pthread_mutex_lock(&batch_mutex);
    batch->reserved_bytes += length;
    hutch__buf_append(&batch->answers, batch->answers.length ? "," : "[", 1);
    hutch__buf_append(&batch->answers, text, length);
    pthread_mutex_unlock(&batch_mutex);
}

void answers_send(struct batch *batch, json_t *id, json_t *outcome)
{
    if (batch)
        batch_add(batch, id, outcome);
    else
        send_message(answer_message(id, outcome));
}
