/* What the builds of all engines have in common: the checks before one, and the report of one that
 * has failed. */
#pragma once

#include "base/process/subprocess.h"
#include "engine/dockerfile.h"
#include "engine/engine.h"

struct hutch__build_plan {
    const struct hutch__build_request *request;
    json_t *arguments; /* an object of strings, which need not be UTF-8 */
    struct hutch__dockerfile dockerfile;
};

/* Checks the request, reads the Dockerfile, and refuses the options of the call's spec that would
 * restrict a sandbox and that no builder applies. */
int hutch__build_plan_make(struct hutch__build_plan *plan, const struct hutch__call *call,
                           const struct hutch__build_request *request, hutch_error **err);
void hutch__build_plan_clear(struct hutch__build_plan *plan);
#define HUTCH_AUTO_BUILD_PLAN(name)                                                                \
    HUTCH_CLEANUP(hutch__build_plan_clear) struct hutch__build_plan name = { 0 }

/* Fails if one of the options in `keys` is set. The list ends with NULL. */
int hutch__build_refuse_options(const struct hutch__call *call, const char *const *keys,
                                hutch_error **err);

/* Returns the settings for running a builder: it has no deadline, its output goes to the caller,
 * and the end of that stays in `tail`. */
struct hutch__subprocess hutch__build_process(const struct hutch__build_plan *plan,
                                              struct hutch__buf *tail);
/* Turns the builder's failure into HUTCH_EIMAGE, with a message that ends with `tail`. `hint` comes
 * before that, and may be NULL. Any other `code` is returned as it is. */
int hutch__build_explain_failure(int code, const struct hutch__buf *tail, const char *hint,
                                 hutch_error **err);
