/* What the calls about background processes share. */
#pragma once

#include "ops/dispatch.h"
#include "wire/background.h"

HUTCH_DEFINE_AUTO(hutch_process)

/* From the guest's description. */
int hutch__process_decode(struct hutch__reader in, hutch_process **out, hutch_error **err);
/* Sends a request about a process, whose answer describes it. `out` may be NULL. */
int hutch__process_ask(hutch_sandbox *sandbox, struct hutch__request *request, hutch_process **out,
                       hutch_error **err);
