/* Limits on the memory that requests share. A request that needs more than is left waits for its
 * turn. */
#pragma once

#include "base/error.h"

struct budget {
    size_t limit_bytes;
    size_t used_bytes;
};

/* Waits, in order of arrival, until `bytes` fit. `bytes` must not exceed the limit. Sets
 * *has_waited if they did not fit at once. */
int budget_take(struct budget *budget, size_t bytes, const hutch_cancel *cancel, bool *has_waited,
                hutch_error **err);
/* Takes `bytes` only if they fit now. */
bool budget_try(struct budget *budget, size_t bytes);
/* Counts memory that is already in use, even if that exceeds the limit. */
void budget_charge(struct budget *budget, size_t bytes);
void budget_release(struct budget *budget, size_t bytes);
/* Ends the waits whose cancel has been triggered. */
void budget_wake_cancelled(void);

/* What one request has taken, to be released when it ends. */
struct reservation {
    struct budget *budget; /* NULL if it has nothing */
    size_t bytes;
};

void reservation_clear(struct reservation *reservation);
