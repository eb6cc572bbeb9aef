/* The protocol of `hutch serve`. This file finds and runs a request's method, and handles the
 * messages that a client sends about a running request: input, ack and cancel. */
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "server/serve/description.h"
#include "server/servers.h"

enum { PROTOCOL_VERSION = 1 };

static const hutch_config *default_config;

static bool has_window(const json_t *params)
{
    return json_number_value(json_object_get(params, "window")) > 0;
}

/* Finds the call that this `input` request names, and returns a duplicate of the write end of its
 * input pipe, or -1. If the parameter `end` is true, the original is closed, so that call reads end
 * of file once the duplicate is closed too. */
static int open_input_pipe(const struct request *request)
{
    int fd = -1;
    rpc_lock();
    struct rpc_call *target = rpc_find(json_object_get(request->params, "id"));
    if (target && target->input[1] >= 0)
        fd = fcntl(target->input[1], F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 && hutch__json_flag(request->params, "end")) {
        hutch__close(&target->input[1]);
        /* From now on, the call needs the client only for `ack` notifications. */
        target->needs_client = has_window(target->params);
    }
    rpc_unlock();
    return fd;
}

/* The answer comes only when the pipe has taken the bytes, which slows a fast client down. */
static int feed_input(struct request *request, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(request_bytes(request, "data", &bytes, err));
    HUTCH_AUTO_CLOSE int fd = open_input_pipe(request);
    if (fd < 0 || hutch__write_all(fd, bytes.data, bytes.length) < 0)
        return hutch__fail(err, HUTCH_ECLOSED,
                           "no request of that id takes input now; give it streamInput");
    return 0;
}

static int initialize(struct request *request, hutch_error **err);
static int describe(struct request *request, hutch_error **err);

static const struct method protocol_methods[] = {
    { .name = "initialize",
      .description = "Agrees on a version of the protocol. A client that never asks gets 1.",
      .params = HUTCH_FIELDS(
          HUTCH_REQUIRED("protocolVersion", COUNT, "The newest version that the client speaks.")),
      .result = RESULT(
          HUTCH_REQUIRED("protocolVersion", COUNT, "The version that is in use."),
          HUTCH_REQUIRED("version", TEXT, "The version of hutch."),
          HUTCH_REQUIRED("methods", ARRAY, "The names of all methods.", .items = HUTCH_FIELD_TEXT)),
      .run = initialize },
    { .name = "describe",
      .description = "Gives the JSON Schemas of all methods, notifications and errors.",
      .result = &description_shape,
      .run = describe },
    { .name = "input",
      .description = "Feeds a request that has streamInput. Send one at a time.",
      .params = HUTCH_FIELDS(HUTCH_REQUIRED("id", REQUEST_ID, "The id of the request to feed."),
                             HUTCH_OPTIONAL("data", BYTES, "The next bytes."),
                             HUTCH_OPTIONAL("end", BOOLEAN, "No more bytes follow.")),
      .run = feed_input },
    { 0 },
};

static const struct method *const method_tables[] = {
    command_methods, file_methods,   search_methods,   port_methods, sandbox_methods,
    engine_methods,  review_methods, protocol_methods, NULL,
};

static int initialize(struct request *request, hutch_error **err)
{
    if (!request_number(request, "protocolVersion"))
        return hutch__fail(err, HUTCH_EUNSUPPORTED, "the protocol's first version is 1");
    json_t *names = json_array();
    for (const struct method *const *table = method_tables; *table; table++)
        for (const struct method *method = *table; method->name; method++)
            hutch__json_append(&names, json_string(method->name));
    return request_add_result(request,
                              json_pack("{si ss so}", "protocolVersion", PROTOCOL_VERSION,
                                        "version", hutch_version(), "methods", names),
                              err);
}

static int describe(struct request *request, hutch_error **err)
{
    return request_add_result(request, description_json(method_tables), err);
}

static const struct method *find_method(const char *name)
{
    for (const struct method *const *table = method_tables; *table; table++)
        for (const struct method *method = *table; method->name; method++)
            if (strcmp(method->name, name) == 0)
                return method;
    return NULL;
}

static bool stops_its_sandbox(const struct rpc_call *call)
{
    return hutch__text_is_one_of(call->method, "sandbox.stop", "sandbox.reset", "sandbox.destroy",
                                 NULL);
}

static int run_method(const struct method *method, struct request *request, hutch_error **err)
{
    HUTCH_TRY(hutch__fields_check(method->params, request->call->params, err));
    if (hutch__json_flag(request->params, "streamInput") && request->call->input[0] < 0)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the server has reached its limit of open files; wait for some requests "
                           "to end, or raise `ulimit -n`");
    AUTO_HANDLE(handle);
    if (json_object_get(request->params, "sandbox")) {
        HUTCH_TRY(handle_find(request_number(request, "sandbox"), &handle, err));
        request->handle = handle;
        request->sandbox = handle->sandbox;
        /* A stop or a destroy is left to finish, since it may have `force`. */
        if (handle->lifetime.destroys_on_exit && !stops_its_sandbox(request->call))
            rpc_end_with_client(request->call);
    }
    bool skips_step =
        hutch__json_flag(request->params, "noStep") && hutch_review_begin_step(request->sandbox);
    int r = method->run(request, err);
    if (skips_step)
        hutch_review_end_step(request->sandbox, NULL);
    return r;
}

static json_t *answer_call(struct rpc_call *call)
{
    const struct method *method = find_method(call->method);
    if (!method)
        return rpc_error(RPC_METHOD_NOT_FOUND, "there is no such method; `initialize` lists them",
                         json_pack("{ss}", "code", "unsupported"));
    HUTCH_AUTO(hutch_error) error = NULL;
    json_auto_t *result = json_object();
    struct request request = { .call = call,
                               .params = call->params,
                               .cancel = call->cancel,
                               .defaults = default_config,
                               .result = result };
    request_set_current(&request);
    int r = run_method(method, &request, &error);
    request_set_current(NULL);
    return r == 0 ? rpc_result(json_incref(result)) : rpc_failure(error);
}

/* This runs on the reading thread, in the order in which requests arrive. So a call's input pipe
 * exists before any `input` request for that call is read. */
static void prepare_call(struct rpc_call *call)
{
    if (stops_its_sandbox(call))
        rpc_mark_followed_by_stop(call, "sandbox");
    call->is_urgent = stops_its_sandbox(call) ||
                      hutch__text_is_one_of(call->method, "process.kill", "input", NULL);
    bool streams_input = hutch__json_flag(call->params, "streamInput");
    call->needs_client =
        streams_input || has_window(call->params) || strcmp(call->method, "port.forward") == 0;
    if (streams_input && hutch__pipe(call->input) < 0) {
        call->input[0] = -1;
        call->input[1] = -1;
    }
}

static void acknowledge_output(const json_t *id, json_int_t bytes)
{
    rpc_lock();
    struct rpc_call *call = rpc_find(id);
    if (call && bytes > 0)
        call->unacknowledged_bytes -= HUTCH_MIN((uint64_t)bytes, call->unacknowledged_bytes);
    rpc_wake_all();
    rpc_unlock();
}

static void handle_notification(const char *method, const json_t *params)
{
    const json_t *id = json_object_get(params, "id");
    if (strcmp(method, "cancel") == 0)
        rpc_cancel(id, true);
    else if (strcmp(method, "ack") == 0)
        acknowledge_output(id, json_integer_value(json_object_get(params, "bytes")));
}

void serve_run(const hutch_config *defaults, const hutch_cancel *shutdown)
{
    static const struct rpc_protocol protocol = { .prepare = prepare_call,
                                                  .answer = answer_call,
                                                  .on_notification = handle_notification,
                                                  .grace_ms = UINT64_MAX };
    default_config = defaults;
    rpc_serve(&protocol, shutdown);
    handles_close_all();
}
