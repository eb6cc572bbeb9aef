/* Running the agent in its started sandbox. */
#pragma once

#include "cli/agent/session.h"

/* Writes the agent's settings, and runs it until it exits. With --json, the result holds its
 * output.
 */
int launch_agent(struct session *session, hutch_result **out, hutch_error **err);
