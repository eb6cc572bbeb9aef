#include "cli/agent/ports.h"

#include <string.h>

#include "base/fd.h"
#include "base/pattern.h"
#include "base/process/thread.h"
#include "base/text.h"

/* A forward serves 256 connections at once, and each holds three descriptors. */
enum { FDS_PER_FORWARD = 1024, STACK_BYTES = 512 << 10 };

#define LOOPBACK "127.0.0.1:"

static int read_port(const char *text, struct forwarded_port *out, hutch_error **err)
{
    static struct hutch__pattern pattern = { .source = "[0-9]+:[0-9]+(/tcp)?" };
    const char *ports = hutch__text_starts_with(text, LOOPBACK) ? text + strlen(LOOPBACK) : text;
    bool is_valid;
    HUTCH_TRY(hutch__pattern_match(&pattern, ports, &is_valid, err));
    if (!is_valid)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "an agent's port is one TCP port on 127.0.0.1, and not "
                                   "'%.100s'; write HOST_PORT:PORT, such as -p 3000:3000",
                                   text);
    out->host_port = (unsigned)strtoul(ports, NULL, 10);
    out->port = (unsigned)strtoul(strchr(ports, ':') + 1, NULL, 10);
    return 0;
}

int ports_read(const struct session *session, struct ports *out, hutch_error **err)
{
    const json_t *given = json_object_get(session->user_options, "publishedPorts");
    if (json_array_size(given) > PORTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "an agent takes at most %d ports", PORTS_MAX);
    for (; out->count < json_array_size(given); out->count++)
        HUTCH_TRY(read_port(json_string_value(json_array_get(given, out->count)),
                            &out->items[out->count], err));
    return 0;
}

/* Nothing is printed, since the terminal belongs to the agent. */
static void *serve(void *forward)
{
    hutch_forward_serve(forward, NULL);
    return NULL;
}

int ports_forward(struct ports *ports, hutch_sandbox *sandbox, hutch_error **err)
{
    if (!ports->count)
        return 0;
    hutch__raise_open_file_limit(FDS_PER_FORWARD * ports->count);
    HUTCH_TRY(hutch_cancel_new(&ports->cancel, err));
    for (size_t i = 0; i < ports->count; i++) {
        struct forwarded_port *item = &ports->items[i];
        hutch_forward_options options = { .size = sizeof(options),
                                          .host_port = item->host_port,
                                          .cancel = ports->cancel };
        int r = hutch_forward_new(&item->forward, sandbox, item->port, &options, err);
        /* The library's remedy, port 0, does not work here. */
        if (r == HUTCH_EIN_USE) {
            hutch__error_clear(err);
            return hutch__fail(err, r, "port %u of the host is taken; choose another HOST_PORT",
                               item->host_port);
        }
        HUTCH_TRY(r);
        errno = hutch__thread_start(&item->thread, STACK_BYTES, serve, item->forward);
        if (errno)
            return hutch__fail_errno(err, "cannot start a thread for port %u", item->port);
        item->has_thread = true;
    }
    return 0;
}

void ports_clear(struct ports *ports)
{
    if (ports->cancel)
        hutch_cancel_trigger(ports->cancel);
    for (size_t i = 0; i < ports->count; i++) {
        if (ports->items[i].has_thread)
            pthread_join(ports->items[i].thread, NULL);
        hutch_forward_free(ports->items[i].forward);
    }
    hutch_cancel_free(ports->cancel);
    *ports = (struct ports){ 0 };
}
