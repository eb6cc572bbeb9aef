/* The container's main process, when the guest is its init. The sandbox stops when it exits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes `body_fd`. `program` names it in messages and must outlive it. */
void entrypoint_start(int body_fd, const char *program);
/* Whether it looks like staying: it has become `sleep infinity`, or has run for a moment. */
bool entrypoint_settled(void);
