#include "egress/watchdog.h"

#include <poll.h>
#include <string.h>

#include "base/cancel.h"
#include "base/process/thread.h"
#include "egress/gateway.h"
#include "link/exchange.h"

/* A gateway also ends when its container stops, and the first pause lets that show on the link. */
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 5000, STACK_BYTES = 512 << 10 };

struct hutch__watchdog {
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__link *link;
    json_t *values;
    int control;
    hutch_cancel *cancel;
    pthread_t thread;
    bool has_thread;
};

HUTCH_DEFINE_AUTO(hutch__watchdog)

static void await_death(struct hutch__watchdog *watchdog)
{
    struct pollfd fds[] = { { .fd = watchdog->control, .events = POLLIN },
                            { .fd = hutch__cancel_fd(watchdog->cancel), .events = POLLIN } };
    poll(fds, HUTCH_COUNT(fds), -1);
    hutch__close(&watchdog->control);
}

static bool relaunch(struct hutch__watchdog *watchdog)
{
    const struct hutch__secret_values values = { .defaults = watchdog->values };
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = HUTCH_MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        if (hutch__cancel_sleep(watchdog->cancel, pause_ms, NULL) < 0 ||
            !hutch__link_answers(watchdog->link))
            return false;
        if (hutch__gateway_ensure(&watchdog->call, &watchdog->container, &values,
                                  &watchdog->control, NULL, NULL) == 0)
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

int hutch__watchdog_start(struct hutch__watchdog **out, const struct hutch__call *call,
                          const struct hutch__container *container, struct hutch__link *link,
                          int control, json_t *values, hutch_error **err)
{
    HUTCH_AUTO(hutch__watchdog) watchdog = calloc(1, sizeof(*watchdog));
    if (!watchdog) {
        close(control);
        return hutch__fail_memory(err);
    }
    watchdog->control = control;
    watchdog->container = *container;
    json_incref(container->document);
    watchdog->link = hutch__link_share(link);
    watchdog->values = json_incref(values);
    HUTCH_TRY(hutch_cancel_new(&watchdog->cancel, err));
    /* The caller's callbacks are left out, since they do not expect to run on this thread. */
    watchdog->call.engine = call->engine;
    watchdog->call.home = call->home;
    watchdog->call.spec = call->spec;
    watchdog->call.timeout_ms = call->timeout_ms;
    watchdog->call.cancel = watchdog->cancel;
    errno = hutch__thread_start(&watchdog->thread, STACK_BYTES, keep, watchdog);
    if (errno)
        return hutch__fail_errno(err, "cannot start the thread that watches its gateway");
    watchdog->has_thread = true;
    *out = HUTCH_TAKE(watchdog);
    return 0;
}

void hutch__watchdog_free(struct hutch__watchdog *watchdog)
{
    if (!watchdog)
        return;
    if (watchdog->has_thread) {
        hutch_cancel_trigger(watchdog->cancel);
        pthread_join(watchdog->thread, NULL);
    }
    hutch_cancel_free(watchdog->cancel);
    hutch__close(&watchdog->control);
    json_decref(watchdog->values);
    hutch__link_free(watchdog->link);
    hutch__container_clear(&watchdog->container);
    free(watchdog);
}
