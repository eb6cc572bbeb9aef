/* Having the kernel kill the shim when its parent dies, so that a killed caller leaves no work
 * running that would disturb the next call. */
#pragma once

#include <sys/types.h>

/* Says which process the parent is, or with 0 that the shim is to outlive it. */
void expect_parent(pid_t pid);
/* Forking undoes that, and so does a change of ids. This renews it. */
void die_with_parent(void);
