/* `hutch mcp` offers a workspace's tools and instructions over the Model Context Protocol, whose
 * versions are called revisions and are named by date. With revisions up to 2025-11-25, a client
 * begins with the handshake `initialize`. The newest revision has no handshake, and a client names
 * that revision in each request. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "server/mcp/starter.h"
#include "server/mcp/tools.h"
#include "server/servers.h"

#define META "io.modelcontextprotocol/"

enum {
    UNSUPPORTED_VERSION = -32022,
    /* After the end of stdin, running calls get this long to finish, for a client that pipes its
     * requests in. The official clients send TERM two seconds after they close stdin. */
    GRACE_MS = 1000,
    /* The index in `revisions` of the newest one that opens with `initialize`. */
    NEWEST_WITH_HANDSHAKE = 1,
};

/* The revisions that hutch speaks, newest first. */
static const char *const revisions[] = { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                         "2024-11-05" };

HUTCH_DEFINE_AUTO(hutch_sandbox)
HUTCH_DEFINE_AUTO(hutch_workspace)

static struct {
    hutch_workspace *workspace;
    atomic_bool has_started;
} server;

/* Returns the entry of `revisions` that equals `name`, or NULL. The search starts at `first_index`,
 * and so skips newer revisions. */
static const char *find_revision(const char *name, size_t first_index)
{
    for (size_t i = first_index; i < HUTCH_COUNT(revisions); i++)
        if (strcmp(name, revisions[i]) == 0)
            return revisions[i];
    return NULL;
}

static json_t *all_revisions(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < HUTCH_COUNT(revisions); i++)
        hutch__json_append(&list, json_string(revisions[i]));
    return list;
}

static json_t *server_info(void)
{
    return json_pack("{ssss}", "name", "hutch", "version", hutch_version());
}

/* Codex shows its model only the first line of the instructions, and at most 250 characters of it.
 */
static const char introduction[] =
    "These tools run commands, and read, search and edit files, in the sandbox that the user has "
    "set up for this work. Use them instead of tools that act on the host.";

static json_t *capabilities_and_instructions(void)
{
    HUTCH_AUTO_FREE char *about_sandbox = NULL;
    if (hutch_workspace_instructions(server.workspace, NULL, &about_sandbox, NULL) < 0)
        return NULL;
    HUTCH_AUTO_FREE char *text = hutch__text_format("%s\n%s", introduction, about_sandbox);
    if (!text)
        return NULL;
    json_t *result = json_pack("{s{s{}}}", "capabilities", "tools");
    /* An operator who has made the option `instructions` empty wants none. */
    hutch__json_set_text(&result, "instructions", *about_sandbox ? text : NULL);
    return result;
}

static json_t *initialize(struct rpc_call *call)
{
    const char *agreed = find_revision(hutch__json_string_or(call->params, "protocolVersion", ""),
                                       NEWEST_WITH_HANDSHAKE);
    if (!agreed)
        agreed = revisions[NEWEST_WITH_HANDSHAKE];
    tools_set_client(hutch__json_string(json_object_get(call->params, "clientInfo"), "name"));
    json_t *result = capabilities_and_instructions();
    hutch__json_merge(&result,
                      json_pack("{ssso}", "protocolVersion", agreed, "serverInfo", server_info()));
    return rpc_result(result);
}

static json_t *discover(struct rpc_call *call)
{
    (void)call;
    json_t *result = capabilities_and_instructions();
    hutch__json_merge(&result, json_pack("{so}", "supportedVersions", all_revisions()));
    return rpc_result(result);
}

static json_t *ping(struct rpc_call *call)
{
    (void)call;
    return rpc_result(json_object());
}

/* If a start other than the first has to create the sandbox, someone has removed the old one. */
static void record_start(void *unused, hutch_sandbox *sandbox, hutch_outcome outcome)
{
    (void)unused;
    (void)sandbox;
    if (atomic_exchange(&server.has_started, true) && outcome == HUTCH_CREATED)
        tools_note_new_sandbox();
}

/* Adds the members that the newest revision requires in a result, and takes ownership of `outcome`.
 * An error is returned unchanged. */
static json_t *add_members_of_newest_revision(json_t *outcome, bool is_cacheable)
{
    json_t *result = json_incref(json_object_get(outcome, "result"));
    if (!result)
        return outcome;
    json_decref(outcome);
    hutch__json_merge(&result, json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                         META "serverInfo", server_info()));
    if (is_cacheable)
        hutch__json_merge(&result, json_pack("{siss}", "ttlMs", 0, "cacheScope", "private"));
    return rpc_result(result);
}

static const struct {
    const char *name;
    json_t *(*answer)(struct rpc_call *call);
    bool is_cacheable;
} methods[] = {
    { .name = "tools/call", .answer = tools_call },
    { .name = "tools/list", .answer = tools_list, .is_cacheable = true },
    { .name = "server/discover", .answer = discover, .is_cacheable = true },
    { .name = "initialize", .answer = initialize },
    { .name = "ping", .answer = ping },
};

static json_t *answer_call(struct rpc_call *call)
{
    const char *revision =
        hutch__json_string(json_object_get(call->params, "_meta"), META "protocolVersion");
    if (revision && !find_revision(revision, 0))
        return rpc_error(UNSUPPORTED_VERSION,
                         "hutch does not speak that revision; choose one of those supported",
                         json_pack("{soss}", "supported", all_revisions(), "requested", revision));
    const json_t *capabilities =
        json_object_get(json_object_get(call->params, "_meta"), META "clientCapabilities");
    if (revision && !json_is_object(capabilities))
        return rpc_error(RPC_INVALID_PARAMS,
                         "a request that names its revision in _meta must also give " META
                         "clientCapabilities there",
                         NULL);
    for (size_t i = 0; i < HUTCH_COUNT(methods); i++) {
        if (strcmp(call->method, methods[i].name) != 0)
            continue;
        json_t *outcome = methods[i].answer(call);
        /* Only the newest revision of MCP has `server/discover`, or names a revision in each
         * request. */
        bool uses_newest_revision = revision || methods[i].answer == discover;
        if (!uses_newest_revision)
            return outcome;
        return add_members_of_newest_revision(outcome, methods[i].is_cacheable);
    }
    return rpc_error(RPC_METHOD_NOT_FOUND, "hutch has no such method; it offers only tools", NULL);
}

static void handle_notification(const char *method, const json_t *params)
{
    if (strcmp(method, "notifications/cancelled") == 0)
        rpc_cancel(json_object_get(params, "requestId"), false);
}

static int serve(hutch_sandbox *sandbox, const struct mcp_options *options,
                 const hutch_cancel *shutdown, hutch_error **err)
{
    static const struct rpc_protocol protocol = { .answer = answer_call,
                                                  .on_notification = handle_notification,
                                                  .on_tick = tools_tick,
                                                  .on_shutdown = starter_cancel,
                                                  .grace_ms = GRACE_MS };
    HUTCH_AUTO(hutch_workspace) workspace = NULL;
    HUTCH_TRY(hutch_workspace_new(&workspace, sandbox, err));
    if (options->forwards_ports)
        hutch_workspace_allow_forwarding(workspace);
    HUTCH_TRY(starter_init(sandbox, err));
    server.workspace = workspace;
    tools_init(workspace, options->answer_within_ms);
    rpc_serve(&protocol, shutdown);
    starter_clear();
    return 0;
}

static int dispose_of(hutch_sandbox *sandbox, bool is_ephemeral, hutch_error **err)
{
    /* A disposable sandbox is ephemeral unless deleteOnDestroy is false. In that case, the destroy
     * below only stops it. */
    bool is_kept = !is_ephemeral;
    if (is_kept)
        fprintf(stderr, "hutch: kept sandbox %s\n", hutch_sandbox_id(sandbox));
    /* A client kills a server that is slow to exit, so an ephemeral sandbox is killed without a
     * TERM, unless another client has made it permanent. A kept one is stopped normally. */
    unsigned flags = is_kept ? 0 : HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL;
    int r = hutch_sandbox_destroy(sandbox, flags, NULL, err);
    if (r != HUTCH_EUNAPPLIED)
        return r;
    hutch__error_clear(err);
    fprintf(stderr, "hutch: " KEPT_FOR_REVIEW "\n", hutch_sandbox_id(sandbox),
            hutch_sandbox_container_name(sandbox));
    return 0;
}

int mcp_run(const hutch_config *config, const struct mcp_options *options,
            const hutch_cancel *shutdown, hutch_error **err)
{
    hutch_sandbox_options callbacks = { .size = sizeof(callbacks),
                                        .flags = HUTCH_SANDBOX_MANUAL_START,
                                        .on_start = record_start,
                                        .on_progress = starter_record_step,
                                        .on_warning = tools_note_warning };
    if (options->is_ephemeral)
        callbacks.flags |= HUTCH_SANDBOX_EPHEMERAL;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch_sandbox_new(&sandbox, config, &callbacks, err));
    HUTCH_TRY(serve(sandbox, options, shutdown, err));
    if (!options->is_disposable || !server.has_started)
        return 0;
    return dispose_of(sandbox, options->is_ephemeral, err);
}
