/* Setting the container up when the guest is its first process. */
#pragma once

#include <stdint.h>

/* Fills in the defaults, confines what follows and starts the main process, or dies. Returns the
 * setup's flags. */
uint32_t init_container(void);
