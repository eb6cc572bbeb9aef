/* The methods that create sandbox objects, start, stop, reset and destroy their sandboxes, and call
 * their tools. */
#include <stdio.h>
#include <string.h>

#include "base/json/base64.h"
#include "server/describe.h"
#include "server/serve/method.h"

HUTCH_DEFINE_AUTO(hutch_info)
HUTCH_DEFINE_AUTO(hutch_tool_result)

static void send_warning(void *unused, const char *message)
{
    (void)unused;
    if (request_current())
        request_warn(request_current(), message);
    else
        fprintf(stderr, "hutch: warning: %s\n", message);
}

/* A provider makes sandboxes from config that an application has stored; see hutch.h. Here that is
 * the parameter `config`. It is not trusted, so the provider drops `engine` and the trusted options
 * from it. The server's defaults and the parameter `trusted` override it. */
static int create_by_provider(const struct request *request, const hutch_sandbox_options *options,
                              hutch_sandbox **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) overrides = NULL;
    HUTCH_TRY(request_trusted_config(request, &overrides, err));
    HUTCH_AUTO_FREE char *text = NULL;
    const json_t *given = json_object_get(request->params, "config");
    if (given)
        HUTCH_TRY(hutch__json_dump(given, &text, err));
    const char *stored = text ? text : "{}";
    return hutch_provider_create(hutch_provider_find(request_text(request, "provider")), out,
                                 stored, strlen(stored), overrides, options, err);
}

static int read_lifetime(const struct request *request, struct lifetime *lifetime,
                         hutch_error **err)
{
    const json_t *params = request->params;
    lifetime->destroys_on_exit = hutch__json_flag(params, "destroyOnExit");
    lifetime->is_clients_own = hutch__json_flag(params, "resume");
    if (lifetime->destroys_on_exit && !hutch__json_flag(params, "ephemeral"))
        return hutch__fail_parameter(
            err, "'destroyOnExit' is only for an ephemeral sandbox; give 'ephemeral' too");
    return 0;
}

static int make_new_sandbox(struct handle *handle, const hutch_config *config,
                            const hutch_sandbox_options *options, hutch_error **err)
{
    struct lifetime *lifetime = &handle->lifetime;
    if (lifetime->destroys_on_exit) {
        char *text;
        HUTCH_TRY(hutch_config_to_json(config, &text, err));
        json_auto_t *given = parse_and_free_json(text);
        lifetime->has_generated_id = given && !json_object_get(given, "id");
    }
    return hutch_sandbox_new(&handle->sandbox, config, options, err);
}

static int make_sandbox(const struct request *request, struct handle *handle, hutch_error **err)
{
    HUTCH_TRY(read_lifetime(request, &handle->lifetime, err));
    hutch_sandbox_options options = {
        .size = sizeof(options),
        .flags = request_flag(request, "ephemeral", HUTCH_SANDBOX_EPHEMERAL) |
                 request_flag(request, "manualStart", HUTCH_SANDBOX_MANUAL_START) |
                 request_flag(request, "createOnce", HUTCH_SANDBOX_CREATE_ONCE) |
                 request_flag(request, "resume", HUTCH_SANDBOX_NO_CREATE),
        .user_data = &handle->lifetime,
        .on_start = lifetime_note_start,
        .on_progress = request_progress,
        .on_warning = send_warning,
    };
    if (request_text(request, "provider"))
        return create_by_provider(request, &options, &handle->sandbox, err);
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(request_config(request, &config, err));
    const char *id = request_text(request, "id");
    if (id)
        return hutch_sandbox_open(&handle->sandbox, id, config, &options, err);
    return make_new_sandbox(handle, config, &options, err);
}

/* The result of sandbox.new and sandbox.open, before it is turned into JSON. */
struct sandbox_object {
    uint64_t number;
    const char *id;
    const char *name;
    const char *provider;
    const char *container_name;
    const char *instructions;
    bool supports_checkpoints;
};

/* Names the struct member from which hutch__fields_build() reads a field's value. */
#define FROM(member) .offset = offsetof(struct sandbox_object, member)

static const struct hutch__shape sandbox_object_shape = {
    .name = "SandboxObject",
    .description = "A sandbox that the server holds for the client.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("sandbox", COUNT, "The number that other methods take.", FROM(number)),
        HUTCH_REQUIRED("supportsCheckpoints", BOOLEAN, "Its engine can save checkpoints.",
                       FROM(supports_checkpoints)),
        HUTCH_REQUIRED("id", TEXT, "The id by which the sandbox is found again.", FROM(id)),
        HUTCH_REQUIRED("name", TEXT, "The name of this kind of sandbox, for people.", FROM(name)),
        HUTCH_REQUIRED("provider", TEXT, "The id of its provider.", FROM(provider)),
        HUTCH_REQUIRED("containerName", TEXT, "The name of its container.", FROM(container_name)),
        HUTCH_REQUIRED("instructions", TEXT, "Text that tells a model about the sandbox.",
                       FROM(instructions))),
};

static int open_handle(struct request *request, hutch_error **err)
{
    AUTO_HANDLE(handle);
    HUTCH_AUTO_FREE char *instructions = NULL;
    HUTCH_TRY(handle_new(&handle, err));
    HUTCH_TRY(make_sandbox(request, handle, err));
    HUTCH_TRY(shared_workspace_new(&handle->workspace, handle->sandbox, err));
    HUTCH_TRY(hutch_sandbox_instructions(handle->sandbox, NULL, &instructions, err));
    struct sandbox_object object = {
        .id = hutch_sandbox_id(handle->sandbox),
        .name = hutch_sandbox_name(handle->sandbox),
        .provider = hutch_sandbox_provider(handle->sandbox),
        .container_name = hutch_sandbox_container_name(handle->sandbox),
        .instructions = instructions,
        .supports_checkpoints = hutch_sandbox_supports(handle->sandbox, "checkpointName"),
    };
    HUTCH_TRY(handle_register(handle, &object.number, err));
    return request_add_result(request, hutch__fields_build(sandbox_object_shape.fields, &object),
                              err);
}

static int close_handle(struct request *request, hutch_error **err)
{
    (void)err;
    if (hutch__json_flag(request->params, "keep"))
        request->handle->lifetime.is_kept = true;
    handle_close(request->handle);
    return 0;
}

static int prefetch_image(struct request *request, hutch_error **err)
{
    return hutch_sandbox_prefetch(request->sandbox, request->cancel, err);
}

static int start_sandbox(struct request *request, hutch_error **err)
{
    hutch_outcome outcome;
    HUTCH_TRY(hutch_sandbox_start(request->sandbox, &outcome, request->cancel, err));
    HUTCH_AUTO_FREE char *instructions = NULL;
    HUTCH_TRY(hutch_sandbox_instructions(request->sandbox, NULL, &instructions, err));
    json_t *result = json_pack(
        "{ss ss ss}", "outcome", outcome == HUTCH_CREATED ? "created" : "connected", "workingDir",
        hutch_sandbox_working_dir(request->sandbox), "instructions", instructions);
    return request_add_result(request, result, err);
}

static int stop_sandbox(struct request *request, hutch_error **err)
{
    return hutch_sandbox_stop(request->sandbox, request->cancel, err);
}

static int reset_sandbox(struct request *request, hutch_error **err)
{
    /* The new workspace is made first, so that nothing can fail once the files have been reset. */
    AUTO_SHARED_WORKSPACE *fresh = NULL;
    HUTCH_TRY(shared_workspace_new(&fresh, request->sandbox, err));
    HUTCH_TRY(hutch_sandbox_reset(
        request->sandbox, request_flag(request, "force", HUTCH_RESET_FORCE), request->cancel, err));
    shared_workspace_replace(&request->handle->workspace, HUTCH_TAKE(fresh));
    return 0;
}

static int set_secret(struct request *request, hutch_error **err)
{
    return hutch_sandbox_set_secret(request->sandbox, request_text(request, "name"),
                                    request_text(request, "value"), request->cancel, err);
}

static int destroy_sandbox(struct request *request, hutch_error **err)
{
    unsigned flags = request_flag(request, "force", HUTCH_DESTROY_FORCE) |
                     request_flag(request, "now", HUTCH_DESTROY_NOW) |
                     request_flag(request, "ifEphemeral", HUTCH_DESTROY_IF_EPHEMERAL);
    return hutch_sandbox_destroy(request->sandbox, flags, request->cancel, err);
}

static int get_status(struct request *request, hutch_error **err)
{
    return request_add_result(
        request,
        json_pack("{ss}", "status", hutch_status_name(hutch_sandbox_status(request->sandbox))),
        err);
}

static int get_info(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_info) found = NULL;
    HUTCH_TRY(hutch_sandbox_info(request->sandbox, &found, request->cancel, err));
    return request_add_result(request, info_json(found), err);
}

static int list_tools(struct request *request, hutch_error **err)
{
    json_t *tools = json_array();
    for (size_t i = 0; hutch_tool_at(i); i++)
        hutch__json_append(&tools, tool_json(hutch_tool_at(i)));
    return request_add_result(request, json_pack("{so}", "tools", tools), err);
}

static void report_line(void *unused, const char *line)
{
    request_progress(unused, line, 0);
}

static int call_tool(struct request *request, hutch_error **err)
{
    const json_t *given = json_object_get(request->params, "arguments");
    HUTCH_AUTO_FREE char *arguments = NULL;
    HUTCH_AUTO(hutch_tool_result) result = NULL;
    if (given)
        HUTCH_TRY(hutch__json_dump(given, &arguments, err));
    hutch_tool_options options = { .size = sizeof(options),
                                   .cancel = request->cancel,
                                   .on_progress = report_line };
    AUTO_SHARED_WORKSPACE *shared = shared_workspace_get(&request->handle->workspace);
    HUTCH_TRY(hutch_workspace_call(shared->workspace, request_text(request, "name"), arguments,
                                   arguments ? strlen(arguments) : 0, &options, &result, err));
    json_t *members = json_pack("{ss sb}", "text", result->text, "isError", result->is_error);
    if (result->json)
        hutch__json_merge(&members, json_pack("{so}", "structured",
                                              json_loads(result->json, JSON_ALLOW_NUL, NULL)));
    if (result->image)
        hutch__json_merge(&members,
                          json_pack("{so ss}", "image",
                                    hutch__base64_encode(result->image, result->image_length),
                                    "imageType", result->image_type));
    return request_add_result(request, members, err);
}

#define MANUAL_START                                                                               \
    HUTCH_OPTIONAL("manualStart", BOOLEAN,                                                         \
                   "Fail with `stopped` where a request would have started the sandbox.")

const struct method sandbox_methods[] = {
    { .name = "sandbox.new",
      .description = "Makes a sandbox object. Nothing starts until a start or a command.",
      .params = HUTCH_FIELDS(
          CONFIG,
          HUTCH_OPTIONAL("provider", TEXT, "Read `config` as this provider's stored config."),
          HUTCH_OPTIONAL("ephemeral", BOOLEAN, "Stop the sandbox when the object is closed."),
          HUTCH_OPTIONAL("destroyOnExit", BOOLEAN,
                         "Also destroy the ephemeral sandbox when the object is closed or the "
                         "server ends, if this object created or resumed it. One that has "
                         "unapplied changes or has become permanent stays. The end of stdin "
                         "cancels its requests."),
          HUTCH_OPTIONAL("createOnce", BOOLEAN,
                         "Once the object has started the sandbox, fail with `not_found` where a "
                         "request would have created it again."),
          HUTCH_OPTIONAL("resume", BOOLEAN,
                         "Take the place of the object that created the sandbox, as after a "
                         "server's death. This object never creates it."),
          MANUAL_START),
      .result = &sandbox_object_shape,
      .run = open_handle },
    { .name = "sandbox.open",
      .description = "Makes an object for a sandbox that exists.",
      .params = HUTCH_FIELDS(HUTCH_REQUIRED("id", TEXT, "Its id or container name."), CONFIG,
                             MANUAL_START),
      .result = &sandbox_object_shape,
      .run = open_handle },
    { .name = "sandbox.close",
      .description = "Frees the object. The sandbox lives on unless it is ephemeral.",
      .params =
          HUTCH_FIELDS(SANDBOX, HUTCH_OPTIONAL("keep", BOOLEAN, "Do not act on destroyOnExit.")),
      .run = close_handle },
    { .name = "sandbox.prefetch",
      .description = "Pulls the sandbox's image if it is missing.",
      .params = HUTCH_FIELDS(SANDBOX),
      .run = prefetch_image },
    { .name = "sandbox.start",
      .description = "Creates, restarts or reuses the sandbox's container.",
      .params = HUTCH_FIELDS(SANDBOX),
      .result = RESULT(
          HUTCH_REQUIRED("outcome", TEXT, "Whether the container is new.",
                         .choices = HUTCH_CHOICES("created", "connected")),
          HUTCH_REQUIRED("workingDir", TEXT, "Where commands start, which a fork inherits."),
          HUTCH_REQUIRED("instructions", TEXT, "Text that tells a model about it as it now is.")),
      .run = start_sandbox },
    { .name = "sandbox.stop",
      .description = "Ends the sandbox's processes, and keeps its files.",
      .params = HUTCH_FIELDS(SANDBOX),
      .run = stop_sandbox },
    { .name = "sandbox.reset",
      .description = "Kills the sandbox's processes, and gives it the files of the checkpoint or "
                     "image that it was created from. The tools' shell begins anew too.",
      .params = HUTCH_FIELDS(SANDBOX,
                             HUTCH_OPTIONAL("force", BOOLEAN, "Even if it has unapplied changes.")),
      .run = reset_sandbox },
    { .name = "sandbox.setSecret",
      .description = "Gives a secret a new value, now or at this object's next start.",
      .params = HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("name", TEXT, "A NAME in the option secrets."),
                             HUTCH_REQUIRED("value", TEXT, "The value, which is never stored.")),
      .run = set_secret },
    { .name = "sandbox.destroy",
      .description = "Stops the sandbox, and deletes it unless deleteOnDestroy is false.",
      .params = HUTCH_FIELDS(
          SANDBOX,
          HUTCH_OPTIONAL("force", BOOLEAN, "Even if it is damaged or has unapplied changes."),
          HUTCH_OPTIONAL("now", BOOLEAN, "Kill its processes without sending TERM first."),
          HUTCH_OPTIONAL("ifEphemeral", BOOLEAN, "Do nothing if the sandbox is permanent.")),
      .run = destroy_sandbox },
    { .name = "sandbox.status",
      .description = "Gives the status that the object last saw, without asking the engine.",
      .params = HUTCH_FIELDS(SANDBOX),
      .result = RESULT(
          HUTCH_REQUIRED("status", TEXT, "Its place in the lifecycle.", .choices = status_names)),
      .run = get_status },
    { .name = "sandbox.info",
      .description = "Asks the engine about the sandbox. This never starts it.",
      .params = HUTCH_FIELDS(SANDBOX),
      .result = &info_shape,
      .run = get_info },
    { .name = "tool.list",
      .description = "Lists the tools for a model.",
      .result = RESULT(HUTCH_REQUIRED("tools", ARRAY, "Every tool.", .shape = &tool_shape)),
      .run = list_tools },
    { .name = "tool.call",
      .description = "Calls a tool. Wrong arguments give a result that the model can read.",
      .params = HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("name", TEXT, "The name of the tool."),
                             HUTCH_OPTIONAL("arguments", OBJECT, "What the model wrote.")),
      .result =
          RESULT(HUTCH_REQUIRED("text", TEXT, "The result for the model."),
                 HUTCH_OPTIONAL("structured", OBJECT, "The same in the form of its outputSchema."),
                 HUTCH_OPTIONAL("image", BYTES, "A picture that read_file read."),
                 HUTCH_OPTIONAL("imageType", TEXT, "Its MIME type."),
                 HUTCH_REQUIRED("isError", BOOLEAN, "The tool could not do its work.")),
      .run = call_tool },
    { 0 },
};
