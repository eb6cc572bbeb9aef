/* A budget limits the memory that requests share for one purpose. It only counts bytes, and
 * allocates nothing. */
#pragma once

#include "base/error.h"

struct budget {
    size_t limit_bytes;
    size_t used_bytes;
};

/* Takes `bytes` from the budget, and first waits until they fit. Waiters are served in order of
 * arrival. `bytes` must not exceed the limit. Sets *has_waited to true if the call had to wait. */
int budget_take(struct budget *budget, size_t bytes, const hutch_cancel *cancel, bool *has_waited,
                hutch_error **err);
/* Takes `bytes` only if they fit now. */
bool budget_try_take(struct budget *budget, size_t bytes);
/* Counts memory that is already in use, even if that exceeds the limit. */
void budget_charge(struct budget *budget, size_t bytes);
void budget_release(struct budget *budget, size_t bytes);
/* Wakes each thread in budget_take() whose cancel token has been triggered. */
void budget_wake_cancelled(void);

/* The bytes that one request has taken from a budget. reservation_clear() gives them back. */
struct reservation {
    struct budget *budget; /* NULL if it has nothing */
    size_t bytes;
};

void reservation_clear(struct reservation *reservation);
