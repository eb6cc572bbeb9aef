/* The end of the guest, and with it of the sandbox. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

/* Says why the sandbox is ending. The host shows this if it ended before it was ready. */
void read_exit_log(const char *format, ...) HUTCH_PRINTF(1, 2);
#define die(...) (read_exit_log(__VA_ARGS__), _exit(1))

/* Sends TERM to everything; the guest exits when all is gone, or kills it after the grace. */
void life_stop(void);
/* The same when no host will ask the engine to stop the container. */
void life_stop_container(void);
bool life_stopping(void);
/* Advances a stop, and returns when it next has to run. */
uint64_t life_tick(void);

extern const struct request_ops shutdown_request;
