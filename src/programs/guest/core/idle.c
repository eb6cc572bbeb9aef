#include "programs/guest/core/idle.h"

#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/client.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/requests/tunnel.h"

static uint64_t limit_ms;
static uint64_t idle_since;
static size_t holds;
static bool has_struck;

void idle_hold(void)
{
    holds++;
}

void idle_let_go(void)
{
    holds--;
    idle_since = limit_ms ? hutch__now_ms() : 0;
}

uint64_t idle_tick(void)
{
    if (!limit_ms || holds || life_stopping())
        return NEVER;
    if (hutch__now_ms() - idle_since < limit_ms)
        return idle_since + limit_ms;
    has_struck = true;
    life_stop_container();
    return 0;
}

bool idle_has_struck(void)
{
    return has_struck;
}

static void configure(struct stream *stream, struct hutch__reader *parameters)
{
    uint64_t wanted_ms = hutch__read_u64(parameters);
    uint16_t proxy_port = hutch__read_u16(parameters);
    if (hutch__read_u8(parameters) & HUTCH_CONFIGURE_DISOWN)
        clients_disown();
    wanted_ms = HUTCH_MIN(wanted_ms, NEVER / 2);
    /* Every client says it again, also one that only looks. */
    if (wanted_ms != limit_ms)
        idle_since = hutch__now_ms();
    limit_ms = wanted_ms;
    if (proxy_port && !tunnel_listen(proxy_port))
        stream_fail(stream, HUTCH_FAILURE_IN_USE,
                    "the sandbox's proxy cannot listen on port %u (%s); leave that port to it",
                    proxy_port, strerror(errno));
    else
        stream_finish(stream, NULL);
}

const struct request_ops configure_request = { .size = sizeof(struct stream),
                                               .is_passive = true,
                                               .open = configure };
