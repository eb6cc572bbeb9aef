/* Pulls the image and starts the sandbox on threads of their own. A first pull can take longer than
 * a client waits for a call, so it must go on when the call that began it has had to answer. */
#pragma once

#include "base/error.h"

int starter_init(hutch_sandbox *sandbox, hutch_error **err);
/* Begins to pull the image, if this has not been called before. */
void starter_prefetch(void);
/* This is the sandbox's on_progress. */
void starter_record_step(void *unused, const char *step, uint64_t bytes);
void starter_print_warning(void *unused, const char *message);
/* Starts the sandbox, or joins the start that is under way, and passes its steps to the options'
 * on_progress. If the start outlasts their answer_within_ms, this fails with HUTCH_EDEADLINE and a
 * message for the model. */
int starter_wait(const hutch_tool_options *options, hutch_error **err);
/* Cancels the pull and the start. pool_finish() then waits for them. */
void starter_cancel(void);
void starter_clear(void);
