#include "programs/guest/core/idle.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "programs/guest/core/loop.h"

static uint64_t timeout_ms;
static uint64_t idle_since_ms;
static size_t hold_count;

void idle_hold(void)
{
    hold_count++;
}

void idle_release(void)
{
    hold_count--;
    idle_since_ms = timeout_ms ? hutch__now_ms() : 0;
}

void idle_set_timeout(uint64_t new_timeout_ms)
{
    /* The cap keeps the sum in idle_deadline_ms() from overflowing. */
    new_timeout_ms = HUTCH_MIN(new_timeout_ms, NEVER / 2);
    /* Each host sends the timeout when it connects, even if it only inspects the sandbox, so the
     * same value must not restart the timer. */
    if (new_timeout_ms != timeout_ms)
        idle_since_ms = hutch__now_ms();
    timeout_ms = new_timeout_ms;
}

uint64_t idle_deadline_ms(void)
{
    if (!timeout_ms || hold_count)
        return NEVER;
    return idle_since_ms + timeout_ms;
}
