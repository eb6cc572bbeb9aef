#include "server/budget.h"

#include <pthread.h>

#include "base/cancel.h"
#include "base/list.h"

/* Each waiter has its own condition variable, so that a release wakes one thread and not
 * thousands. */
struct waiter {
    struct hutch__node node;
    pthread_cond_t wake;
    const struct budget *budget;
    const hutch_cancel *cancel;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct hutch__list waiters; /* newest first */

static bool fits(const struct budget *budget, size_t bytes)
{
    return budget->used_bytes + bytes <= budget->limit_bytes;
}

static struct waiter *oldest_waiter(const struct budget *budget)
{
    struct waiter *oldest = NULL;
    LIST_EACH(waiter, waiter, &waiters) {
        if (waiter->budget == budget)
            oldest = waiter;
    }
    return oldest;
}

static void wake_oldest(const struct budget *budget)
{
    struct waiter *oldest = oldest_waiter(budget);
    if (oldest)
        pthread_cond_signal(&oldest->wake);
}

int budget_take(struct budget *budget, size_t bytes, const hutch_cancel *cancel, bool *has_waited,
                hutch_error **err)
{
    struct waiter self = { .wake = PTHREAD_COND_INITIALIZER, .budget = budget, .cancel = cancel };
    int r = 0;
    pthread_mutex_lock(&mutex);
    hutch__list_add(&waiters, &self.node);
    while (r == 0 && !(fits(budget, bytes) && oldest_waiter(budget) == &self)) {
        *has_waited = true;
        r = hutch__cancel_check(cancel, err);
        if (r == 0)
            pthread_cond_wait(&self.wake, &mutex);
    }
    hutch__list_remove(&waiters, &self.node);
    if (r == 0)
        budget->used_bytes += bytes;
    wake_oldest(budget);
    pthread_mutex_unlock(&mutex);
    pthread_cond_destroy(&self.wake);
    return r;
}

bool budget_try_take(struct budget *budget, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    bool taken = fits(budget, bytes);
    if (taken)
        budget->used_bytes += bytes;
    pthread_mutex_unlock(&mutex);
    return taken;
}

void budget_charge(struct budget *budget, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    budget->used_bytes += bytes;
    pthread_mutex_unlock(&mutex);
}

void budget_release(struct budget *budget, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    budget->used_bytes -= bytes;
    wake_oldest(budget);
    pthread_mutex_unlock(&mutex);
}

void budget_wake_cancelled(void)
{
    pthread_mutex_lock(&mutex);
    LIST_EACH(waiter, waiter, &waiters) {
        if (hutch_cancel_triggered(waiter->cancel))
            pthread_cond_signal(&waiter->wake);
    }
    pthread_mutex_unlock(&mutex);
}

void reservation_clear(struct reservation *reservation)
{
    if (reservation->budget)
        budget_release(reservation->budget, reservation->bytes);
    *reservation = (struct reservation){ 0 };
}
