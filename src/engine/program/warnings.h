/* What an engine's `run` says when it cannot apply a setting. An option that the caller gave is
 * honoured or refused. The default limit on processes is hutch's own, so a sandbox does without it
 * where the engine cannot set it. */
#pragma once

#include "base/json.h"

/* Whether the stderr of a `run` that succeeded says that it dropped one of `options`. */
bool hutch__run_dropped_option(const json_t *options, const char *errors);
/* Whether the stderr of a `run` that failed says that it could not set a limit. */
bool hutch__run_blames_limits(const char *errors);
