/* The tool that gives the person a URL for a port of the sandbox. The host picks the port on its
 * side, so that a model cannot take the place of one of the host's own services. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/process/thread.h"
#include "workspace/tool.h"

enum {
    FORWARDS_MAX = 16,
    THREAD_STACK_BYTES = 1 << 20,
};

HUTCH_DEFINE_AUTO(hutch_connection)

struct open_forward {
    struct hutch__node node;
    unsigned port;
    unsigned host_port;
    hutch_cancel *cancel;
    hutch_forward *forward;
    pthread_t thread;
    atomic_bool has_ended; /* a forward ends by itself when the sandbox has been removed */
};

static void open_forward_free(struct open_forward *entry)
{
    if (!entry)
        return;
    hutch_forward_free(entry->forward);
    hutch_cancel_free(entry->cancel);
    free(entry);
}

HUTCH_DEFINE_AUTO(open_forward)

static void close_forward(hutch_workspace *workspace, struct open_forward *entry)
{
    hutch_cancel_trigger(entry->cancel);
    pthread_join(entry->thread, NULL);
    hutch__list_remove(&workspace->forwards, &entry->node);
    open_forward_free(entry);
}

void hutch__forwards_close(hutch_workspace *workspace)
{
    LIST_EACH(open_forward, entry, &workspace->forwards)
        close_forward(workspace, entry);
}

static void *serve_forward(void *argument)
{
    struct open_forward *entry = argument;
    hutch_forward_serve(entry->forward, NULL);
    /* Closing the listener refuses later clients, which would otherwise wait for ever. */
    hutch_forward_free(HUTCH_TAKE(entry->forward));
    entry->has_ended = true;
    return NULL;
}

static int add_forward(hutch_workspace *workspace, unsigned port, unsigned *host_port,
                       hutch_error **err)
{
    if (workspace->forwards.count >= FORWARDS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "16 ports are forwarded already; have the server listen on one of them");
    HUTCH_AUTO(open_forward) entry = calloc(1, sizeof(*entry));
    if (!entry)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch_cancel_new(&entry->cancel, err));
    hutch_forward_options options = { .size = sizeof(options), .cancel = entry->cancel };
    HUTCH_TRY(hutch_forward_new(&entry->forward, workspace->sandbox, port, &options, err));
    entry->port = port;
    entry->host_port = hutch_forward_host_port(entry->forward);
    *host_port = entry->host_port;
    errno = hutch__thread_start(&entry->thread, THREAD_STACK_BYTES, serve_forward, entry);
    if (errno)
        return hutch__fail_errno(err, "cannot start a thread for the forward");
    hutch__list_add(&workspace->forwards, &HUTCH_TAKE(entry)->node);
    return 0;
}

static int find_or_add_forward(hutch_workspace *workspace, unsigned port, unsigned *host_port,
                               hutch_error **err)
{
    LIST_EACH(open_forward, entry, &workspace->forwards) {
        if (entry->has_ended) {
            close_forward(workspace, entry);
        } else if (entry->port == port) {
            *host_port = entry->host_port;
            return 0;
        }
    }
    return add_forward(workspace, port, host_port, err);
}

static int forward_port(struct hutch__tool_call *call, hutch_error **err)
{
    uint64_t port = hutch__field_number(call->arguments, "port");
    if (!port || port > UINT16_MAX)
        return hutch__fail_parameter(err, "'port' must be from 1 to 65535");
    HUTCH_AUTO(hutch_connection) probe = NULL;
    int r = hutch_connection_open(&probe, call->sandbox, (unsigned)port, call->options.cancel, err);
    if (r < 0 && r != HUTCH_EREFUSED)
        return r;
    hutch__error_clear(err);

    unsigned host_port = 0;
    pthread_mutex_lock(&call->workspace->forwards_mutex);
    r = find_or_add_forward(call->workspace, (unsigned)port, &host_port, err);
    pthread_mutex_unlock(&call->workspace->forwards_mutex);
    HUTCH_TRY(r);
    call->fields = json_pack("{so si sb}", "url", json_sprintf("http://127.0.0.1:%u", host_port),
                             "hostPort", (int)host_port, "listening", probe != NULL);
    if (!call->fields)
        return hutch__fail_memory(err);
    hutch__tool_print(call,
                      "%s on the user's machine now leads to port %" PRIu64
                      " of the sandbox. Commands still use that port.",
                      hutch__json_string(call->fields, "url"), port);
    if (!probe)
        hutch__tool_print(call, "[Nothing listens there yet]");
    return 0;
}

const struct hutch__tool hutch__forward_port_tool = {
    .public = { .name = "forward_port",
                .title = "Give the user a URL",
                .description = "Get a URL at which the user can open a server of the sandbox in "
                               "their own browser, for as long as these tools are connected.",
                .idempotent = true },
    .input = HUTCH_FIELDS(HUTCH_REQUIRED("port", COUNT, "The TCP port in the sandbox.")),
    .output =
        HUTCH_FIELDS(HUTCH_OPTIONAL("url", STRING, NULL), HUTCH_OPTIONAL("hostPort", COUNT, NULL),
                     HUTCH_OPTIONAL("listening", BOOLEAN, NULL)),
    .run = forward_port,
};
