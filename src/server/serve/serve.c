/* The protocol of `hutch serve`: finding a request's method, and what flows while it runs. */
#include <fcntl.h>
#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/fd.h"
#include "server/serve/method.h"
#include "server/servers.h"

enum {
    PROTOCOL_VERSION = 1,
    PROGRESS_EVERY_MS = 100,
};

static const hutch_config *defaults;
static _Thread_local struct request *current;

struct request *request_current(void)
{
    return current;
}

unsigned request_flag(const struct request *request, const char *name, unsigned bit)
{
    return hutch__json_flag(request->params, name) ? bit : 0;
}

int request_answer(struct request *request, json_t *members, hutch_error **err)
{
    return json_object_update_new(request->result, members) < 0 ? hutch__fail_memory(err) : 0;
}

void request_notify(const struct request *request, const char *method, json_t *members)
{
    /* Without memory, output must not just go missing. */
    if (json_object_set_new(members, "id", json_deep_copy(request->call->id)) < 0)
        hutch_cancel_trigger(request->cancel);
    rpc_notify(method, members);
}

void request_send(const struct request *request, const char *stream, const void *bytes,
                  size_t length)
{
    long long window = (long long)hutch__field_number(request->params, "window");
    if (window) {
        rpc_lock();
        while (request->call->counter >= window && !hutch_cancel_triggered(request->cancel))
            rpc_wait();
        request->call->counter += (long long)length;
        rpc_unlock();
    }
    request_notify(
        request, "output",
        json_pack("{ss*so}", "stream", stream, "data", hutch__base64_encode(bytes, length)));
}

void request_progress(void *unused, const char *step, uint64_t bytes)
{
    (void)unused;
    uint64_t now = hutch__now_ms();
    if (now - current->reported_at_ms < PROGRESS_EVERY_MS)
        return;
    current->reported_at_ms = now;
    request_notify(current, "progress",
                   json_pack("{sosI}", "step", hutch__json_text(step, strlen(step)), "bytes",
                             (json_int_t)bytes));
}

static int load(hutch_config *config, const json_t *options, unsigned flags, hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    if (!options)
        return 0;
    HUTCH_TRY(hutch__json_dump(options, &text, err));
    return hutch_config_load_json(config, text, strlen(text), flags, err);
}

int request_config(const struct request *request, bool only_trusted, hutch_config **out,
                   hutch_error **err)
{
    HUTCH_TRY(hutch_config_new(out, err));
    HUTCH_TRY(hutch_config_merge(*out, defaults, err));
    HUTCH_TRY(load(*out, only_trusted ? NULL : json_object_get(request->params, "config"), 0, err));
    return load(*out, json_object_get(request->params, "trusted"), HUTCH_CONFIG_TRUSTED, err);
}

/* It is answered when the bytes have been taken, which is the backpressure. */
static int feed(struct request *request, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(hutch__base64_decode(request->params, "data", &bytes, err));
    rpc_lock();
    struct rpc_call *target = rpc_find(json_object_get(request->params, "id"));
    HUTCH_AUTO_CLOSE int fd =
        target && target->input[1] >= 0 ? fcntl(target->input[1], F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0 && hutch__json_flag(request->params, "end")) {
        hutch__close(&target->input[1]);
        target->needs_client = json_number_value(json_object_get(target->params, "window")) > 0;
    }
    rpc_unlock();
    if (fd < 0 || hutch__write_all(fd, bytes.data, bytes.length) < 0)
        return hutch__fail(err, HUTCH_ECLOSED,
                           "no request of that id takes input now; give it streamInput");
    return 0;
}

static int initialize(struct request *request, hutch_error **err);

static const struct method own_methods[] = {
    { "initialize", PARAMS({ "protocolVersion", HUTCH_FIELD_COUNT, true }), initialize },
    { "input",
      PARAMS({ "id", HUTCH_FIELD_KEY, true }, { "data", HUTCH_FIELD_TEXT },
             { "end", HUTCH_FIELD_SWITCH }),
      feed },
    { 0 },
};

static const struct method *const tables[] = { command_methods, file_methods,   port_methods,
                                               sandbox_methods, engine_methods, review_methods,
                                               own_methods };

static int initialize(struct request *request, hutch_error **err)
{
    if (!hutch__field_number(request->params, "protocolVersion"))
        return hutch__fail(err, HUTCH_EUNSUPPORTED, "the protocol's first version is 1");
    json_t *names = json_array();
    for (size_t i = 0; i < HUTCH_COUNT(tables); i++)
        for (const struct method *method = tables[i]; method->name; method++)
            json_array_append_new(names, json_string(method->name));
    return request_answer(request,
                          json_pack("{si ss so}", "protocolVersion", PROTOCOL_VERSION, "version",
                                    hutch_version(), "methods", names),
                          err);
}

static int run(const struct method *method, struct request *request, hutch_error **err)
{
    HUTCH_TRY(hutch__fields_check(method->params, request->call->params, err));
    if (hutch__json_flag(request->params, "streamInput") && request->call->input[0] < 0)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the server has reached its limit of open files; wait for some requests "
                           "to end, or raise `ulimit -n`");
    HUTCH_AUTO(handle) handle = NULL;
    if (json_object_get(request->params, "sandbox"))
        HUTCH_TRY(handle_find(hutch__field_number(request->params, "sandbox"), &handle, err));
    request->handle = handle;
    request->sandbox = handle ? handle->sandbox : NULL;
    return method->run(request, err);
}

static json_t *answer_by(const struct method *method, struct rpc_call *call)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    json_auto_t *result = json_object();
    struct request request = { call, call->params, call->cancel, .result = result };
    current = &request;
    int r = run(method, &request, &error);
    current = NULL;
    return r == 0 ? rpc_result(json_incref(result)) : rpc_failure(error);
}

static json_t *answer(struct rpc_call *call)
{
    for (size_t i = 0; i < HUTCH_COUNT(tables); i++)
        for (const struct method *method = tables[i]; method->name; method++)
            if (strcmp(method->name, call->method) == 0)
                return answer_by(method, call);
    return rpc_error(RPC_METHOD_NOT_FOUND, "there is no such method; `initialize` lists them",
                     json_pack("{ss}", "code", "unsupported"));
}

static bool stops_its_sandbox(const struct rpc_call *call)
{
    static const char *const methods[] = { "sandbox.stop", "sandbox.destroy", "review.apply",
                                           "review.discard" };
    for (size_t i = 0; i < HUTCH_COUNT(methods); i++)
        if (strcmp(call->method, methods[i]) == 0)
            return !hutch__json_flag(call->params, "checkOnly");
    return false;
}

/* This runs in the order of arrival, so input which follows at once finds the pipe. */
static void admit(struct rpc_call *call)
{
    if (stops_its_sandbox(call))
        rpc_overtake(call, "sandbox");
    call->is_urgent = stops_its_sandbox(call) || strcmp(call->method, "process.kill") == 0 ||
                      strcmp(call->method, "input") == 0;
    bool streams_input = hutch__json_flag(call->params, "streamInput");
    call->needs_client = streams_input ||
                         json_number_value(json_object_get(call->params, "window")) > 0 ||
                         strcmp(call->method, "port.forward") == 0;
    if (streams_input && hutch__pipe(call->input) < 0)
        call->input[0] = call->input[1] = -1;
}

static void notified(const char *method, const json_t *params)
{
    const json_t *id = json_object_get(params, "id");
    if (strcmp(method, "cancel") == 0)
        rpc_cancel(id, true);
    if (strcmp(method, "ack") != 0)
        return;
    json_int_t bytes = json_integer_value(json_object_get(params, "bytes"));
    rpc_lock();
    struct rpc_call *call = rpc_find(id);
    if (call && bytes > 0)
        call->counter -= HUTCH_MIN(bytes, call->counter);
    rpc_wake();
    rpc_unlock();
}

void serve_run(const hutch_config *given, const hutch_cancel *stop)
{
    static const struct rpc_protocol protocol = { admit, answer, notified, .grace_ms = UINT64_MAX };
    defaults = given;
    rpc_serve(&protocol, stop);
    handles_close();
}
