#include "egress/keeper.h"

#include <poll.h>
#include <string.h>

#include "base/cancel.h"
#include "base/process/thread.h"
#include "egress/gateway.h"
#include "link/exchange.h"

/* A gateway also ends when its container stops, and the first pause lets that show on the link. */
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 5000, STACK_BYTES = 512 << 10 };

struct hutch__keeper {
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__link *link;
    json_t *values;
    int control;
    hutch_cancel *cancel;
    pthread_t thread;
    bool has_thread;
};

HUTCH_DEFINE_AUTO(hutch__keeper)

static void await_death(struct hutch__keeper *keeper)
{
    struct pollfd fds[] = { { .fd = keeper->control, .events = POLLIN },
                            { .fd = hutch__cancel_fd(keeper->cancel), .events = POLLIN } };
    poll(fds, HUTCH_COUNT(fds), -1);
    hutch__close(&keeper->control);
}

static bool relaunch(struct hutch__keeper *keeper)
{
    const struct hutch__secret_values values = { .defaults = keeper->values };
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = HUTCH_MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        if (hutch__cancel_sleep(keeper->cancel, pause_ms, NULL) < 0 ||
            !hutch__link_answers(keeper->link))
            return false;
        if (hutch__gateway_ensure(&keeper->call, &keeper->container, &values, &keeper->control,
                                  NULL, NULL) == 0)
            return true;
    }
}

static void *keep(void *argument)
{
    do
        await_death(argument);
    while (relaunch(argument));
    return NULL;
}

int hutch__keeper_start(struct hutch__keeper **out, const struct hutch__call *call,
                        const struct hutch__container *container, struct hutch__link *link,
                        int control, json_t *values, hutch_error **err)
{
    HUTCH_AUTO(hutch__keeper) keeper = calloc(1, sizeof(*keeper));
    if (!keeper) {
        close(control);
        return hutch__fail_memory(err);
    }
    keeper->control = control;
    keeper->container = *container;
    json_incref(container->document);
    keeper->link = hutch__link_share(link);
    keeper->values = json_incref(values);
    HUTCH_TRY(hutch_cancel_new(&keeper->cancel, err));
    /* The caller's callbacks are left out, since they do not expect to run on this thread. */
    keeper->call.engine = call->engine;
    keeper->call.home = call->home;
    keeper->call.spec = call->spec;
    keeper->call.timeout_ms = call->timeout_ms;
    keeper->call.cancel = keeper->cancel;
    errno = hutch__thread_start(&keeper->thread, STACK_BYTES, keep, keeper);
    if (errno)
        return hutch__fail_errno(err, "cannot start the thread that watches its gateway");
    keeper->has_thread = true;
    *out = HUTCH_TAKE(keeper);
    return 0;
}

void hutch__keeper_free(struct hutch__keeper *keeper)
{
    if (!keeper)
        return;
    if (keeper->has_thread) {
        hutch_cancel_trigger(keeper->cancel);
        pthread_join(keeper->thread, NULL);
    }
    hutch_cancel_free(keeper->cancel);
    hutch__close(&keeper->control);
    json_decref(keeper->values);
    hutch__link_free(keeper->link);
    hutch__container_clear(&keeper->container);
    free(keeper);
}
