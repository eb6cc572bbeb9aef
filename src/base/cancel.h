/* Waiting on cancel tokens. A NULL token is one that never triggers. */
#pragma once

#include "base/error.h"

HUTCH_DEFINE_AUTO(hutch_cancel)

/* Returns a descriptor that is readable once the token is triggered. For a NULL token it returns
 * -1, which poll() skips. */
int hutch__cancel_fd(const hutch_cancel *cancel);
/* Fails with HUTCH_ECANCELLED once the token is triggered. */
int hutch__cancel_check(const hutch_cancel *cancel, hutch_error **err);
int hutch__cancel_sleep(const hutch_cancel *cancel, int ms, hutch_error **err);
