#include "server/serve/description.h"

/* A table ends with a row whose name is NULL. */
struct notification {
    const char *name;
    const char *description;
    const struct hutch__field *params;
};

#define REQUEST_ID HUTCH_REQUIRED("id", REQUEST_ID, "The id of the request that this is about.")

static const char *const stream_names[] = { "stdout", "stderr", NULL };

static const struct notification server_notifications[] = {
    { .name = "output",
      .description = "Bytes of a command's output, of a file, of a patch or of a build's log.",
      .params = HUTCH_FIELDS(
          REQUEST_ID,
          HUTCH_OPTIONAL("stream", TEXT, "Only for a command's output.", .choices = stream_names),
          HUTCH_REQUIRED("data", BYTES, "The next bytes.")) },
    { .name = "missed",
      .description = "Stands in for output of a process that is no longer retained.",
      .params = HUTCH_FIELDS(
          REQUEST_ID,
          HUTCH_REQUIRED("stream", TEXT, "The stream that has the gap.", .choices = stream_names),
          HUTCH_REQUIRED("bytes", COUNT, "The length of the gap.")) },
    { .name = "progress",
      .description = "The progress of a pull, a copy or a tool, at most ten times a second.",
      .params = HUTCH_FIELDS(REQUEST_ID, HUTCH_REQUIRED("step", TEXT, "What is being done."),
                             HUTCH_REQUIRED("bytes", COUNT, "The bytes transferred so far.")) },
    { .name = "warning",
      .description = "A problem that does not make the request fail.",
      .params = HUTCH_FIELDS(REQUEST_ID, HUTCH_REQUIRED("message", TEXT, "One line for people.")) },
    { .name = "skipped",
      .description = "A copy has left out a FIFO, a socket or a device.",
      .params = HUTCH_FIELDS(REQUEST_ID, HUTCH_REQUIRED("path", TEXT, "What was left out.")) },
    { .name = "listening",
      .description = "A forward is ready for connections.",
      .params =
          HUTCH_FIELDS(REQUEST_ID, HUTCH_REQUIRED("hostPort", COUNT, "Its port on 127.0.0.1.")) },
    { 0 },
};

static const struct notification client_notifications[] = {
    { .name = "cancel",
      .description = "Ends a request, which is still answered.",
      .params = HUTCH_FIELDS(REQUEST_ID) },
    { .name = "ack",
      .description = "Makes room in the window of a request.",
      .params = HUTCH_FIELDS(
          REQUEST_ID, HUTCH_REQUIRED("bytes", COUNT, "How many decoded bytes were consumed.")) },
    { 0 },
};

#define NAME_OF(constant, number, name) name,
static const char *const code_names[] = { HUTCH_CODE_MAP(NAME_OF) NULL };
static const char *const reason_names[] = { HUTCH_REASON_MAP(NAME_OF) NULL };

static const struct hutch__shape error_data_shape = {
    .name = "ErrorData",
    .description = "What a program can use to tell errors apart.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("code", TEXT, "The library's code.", .choices = code_names),
        HUTCH_OPTIONAL("reason", TEXT, "The exact cause, if it is known.", .choices = reason_names),
        HUTCH_OPTIONAL("exitCode", COUNT, "The exit code of an engine's program that failed."),
        HUTCH_OPTIONAL("stdout", TEXT, "The start of what that program printed on stdout."),
        HUTCH_OPTIONAL("stderr", TEXT, "The end of what that program printed on stderr.")),
};

const struct hutch__shape description_shape = {
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("methods", OBJECT, "Each method's description, params and result.",
                       .items = HUTCH_FIELD_OBJECT),
        HUTCH_REQUIRED("serverNotifications", OBJECT, "The description and params of each.",
                       .items = HUTCH_FIELD_OBJECT),
        HUTCH_REQUIRED("clientNotifications", OBJECT, "The description and params of each.",
                       .items = HUTCH_FIELD_OBJECT),
        HUTCH_REQUIRED("errorData", OBJECT, "The schema of the `data` of an error."),
        HUTCH_REQUIRED("$defs", OBJECT, "The named shapes to which the schemas refer.",
                       .items = HUTCH_FIELD_OBJECT)),
};

static json_t *method_json(const struct method *method, json_t *definitions)
{
    static const struct hutch__shape empty = { 0 };
    json_t *params = hutch__fields_schema(method->params, definitions);
    hutch__json_merge(&params, json_pack("{sb}", "additionalProperties", false));
    json_t *result = hutch__shape_schema(method->result ? method->result : &empty, definitions);
    return json_pack("{ss so so}", "description", method->description, "params", params, "result",
                     result);
}

static json_t *methods_json(const struct method *const *tables, json_t *definitions)
{
    json_auto_t *methods = json_object();
    for (; *tables; tables++)
        for (const struct method *method = *tables; method->name; method++)
            if (json_object_set_new(methods, method->name, method_json(method, definitions)) < 0)
                return NULL;
    return HUTCH_TAKE(methods);
}

static json_t *notifications_json(const struct notification *table, json_t *definitions)
{
    json_auto_t *notifications = json_object();
    for (const struct notification *row = table; row->name; row++) {
        json_t *described = json_pack("{ss so}", "description", row->description, "params",
                                      hutch__fields_schema(row->params, definitions));
        if (json_object_set_new(notifications, row->name, described) < 0)
            return NULL;
    }
    return HUTCH_TAKE(notifications);
}

json_t *description_json(const struct method *const *tables)
{
    json_auto_t *definitions = json_object();
    json_t *methods = methods_json(tables, definitions);
    json_t *from_server = notifications_json(server_notifications, definitions);
    json_t *from_client = notifications_json(client_notifications, definitions);
    json_t *error_data = hutch__shape_schema(&error_data_shape, definitions);
    return json_pack("{so so so so sO}", "methods", methods, "serverNotifications", from_server,
                     "clientNotifications", from_client, "errorData", error_data, "$defs",
                     definitions);
}
