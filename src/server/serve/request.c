#include "server/serve/request.h"

#include <string.h>

#include "base/clock.h"
#include "base/json/base64.h"
#include "server/describe.h"

enum { PROGRESS_EVERY_MS = 100 };

static _Thread_local struct request *current;

struct request *request_current(void)
{
    return current;
}

void request_set_current(struct request *request)
{
    current = request;
}

const char *request_text(const struct request *request, const char *name)
{
    return hutch__json_string(request->params, name);
}

uint64_t request_number(const struct request *request, const char *name)
{
    return hutch__field_number(request->params, name);
}

unsigned request_flag(const struct request *request, const char *name, unsigned bit)
{
    return hutch__json_flag(request->params, name) ? bit : 0;
}

int request_bytes(const struct request *request, const char *name, struct hutch__buf *out,
                  hutch_error **err)
{
    int r = hutch__base64_decode(request->params, name, out, err);
    if (r == HUTCH_EINVALID)
        hutch__error_set_reason(err, HUTCH_REASON_BAD_PARAMETER_VALUE);
    return r;
}

int string_list_new(const json_t *array, const char ***out, hutch_error **err)
{
    const char **list = calloc(json_array_size(array) + 1, sizeof(*list));
    if (!list)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < json_array_size(array); i++)
        list[i] = json_string_value(json_array_get(array, i));
    *out = list;
    return 0;
}

int request_assignments(const struct request *request, const char *name, struct assignments *out,
                        hutch_error **err)
{
    json_t *object = json_object_get(request->params, name);
    out->strings = json_array();
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (strchr(key, '='))
            return hutch__fail_parameter(err, "a name in '%s' cannot contain '='", name);
        json_t *assignment = json_pack("s++", key, "=", json_string_value(value));
        if (json_array_append_new(out->strings, assignment) < 0)
            return hutch__fail_memory(err);
    }
    return string_list_new(out->strings, &out->list, err);
}

void assignments_clear(struct assignments *assignments)
{
    free(assignments->list);
    json_decref(assignments->strings);
}

static int load_options(hutch_config *config, const json_t *options, unsigned flags,
                        hutch_error **err)
{
    if (!options)
        return 0;
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(options, &text, err));
    return hutch_config_load_json(config, text, strlen(text), flags, err);
}

static int make_config(const struct request *request, const json_t *untrusted, hutch_config **out,
                       hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch_config_merge(config, request->defaults, err));
    HUTCH_TRY(load_options(config, untrusted, 0, err));
    HUTCH_TRY(load_options(config, json_object_get(request->params, "trusted"),
                           HUTCH_CONFIG_TRUSTED, err));
    *out = HUTCH_TAKE(config);
    return 0;
}

int request_config(const struct request *request, hutch_config **out, hutch_error **err)
{
    return make_config(request, json_object_get(request->params, "config"), out, err);
}

int request_trusted_config(const struct request *request, hutch_config **out, hutch_error **err)
{
    return make_config(request, NULL, out, err);
}

int request_add_result(struct request *request, json_t *members, hutch_error **err)
{
    return json_object_update_new(request->result, members) < 0 ? hutch__fail_memory(err) : 0;
}

void request_notify(const struct request *request, const char *method, json_t *members)
{
    /* If memory runs out, the request is cancelled, so that no output goes missing unnoticed. */
    if (json_object_set_new(members, "id", json_deep_copy(request->call->id)) < 0)
        hutch_cancel_trigger(request->cancel);
    rpc_notify(method, members);
}

void request_send_output(const struct request *request, const char *stream, const void *bytes,
                         size_t length)
{
    uint64_t window = request_number(request, "window");
    if (window) {
        rpc_lock();
        while (request->call->unacknowledged_bytes >= window &&
               !hutch_cancel_triggered(request->cancel))
            rpc_wait();
        request->call->unacknowledged_bytes += length;
        rpc_unlock();
    }
    json_t *members = json_object();
    hutch__json_set_text(&members, "stream", stream);
    hutch__json_merge(&members, json_pack("{so}", "data", hutch__base64_encode(bytes, length)));
    request_notify(request, "output", members);
}

void request_warn(const struct request *request, const char *message)
{
    request_notify(request, "warning", json_pack("{so}", "message", text_json(message)));
}

void request_progress(void *unused, const char *step, uint64_t bytes)
{
    (void)unused;
    uint64_t now = hutch__now_ms();
    if (!current || now - current->reported_at_ms < PROGRESS_EVERY_MS)
        return;
    current->reported_at_ms = now;
    request_notify(current, "progress",
                   json_pack("{sosI}", "step", text_json(step), "bytes", (json_int_t)bytes));
}
