/* The configure request gives a running guest the settings that can change after its start: the
 * idle timeout, whether it listens for the gateway, and whether the sandbox outlives
 * its owner. */
#include "programs/guest/core/idle.h"
#include "programs/guest/link/server.h"
#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/requests/table.h"

static void configure_open(struct stream *stream, struct hutch__reader *parameters)
{
    uint64_t idle_timeout_ms = hutch__read_u64(parameters);
    uint16_t proxy_port = hutch__read_u16(parameters);
    /* The host may leave the flags out, and they then read as 0. */
    uint8_t flags = hutch__read_u8(parameters);
    if (flags & HUTCH_CONFIGURE_DISOWN)
        server_forget_owner();
    idle_set_timeout(idle_timeout_ms);
    if (proxy_port && !gateway_ports_open())
        gateway_ports_fail(stream);
    else
        stream_finish(stream, NULL);
}

const struct request_ops configure_request = {
    .size = sizeof(struct stream),
    .allows_idle_stop = true,
    .open = configure_open,
};
