/* The gateway's front takes the sandbox's connections and DNS queries from the link, and relays
 * each to the worker. */
#pragma once

#include <stdint.h>

/* `program` is the path of this program. The process exits when the link ends. */
int front_run(const char *program, uint32_t window);
