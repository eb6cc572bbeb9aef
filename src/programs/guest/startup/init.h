/* What the guest does as the container's init, which it is under the embedded engine. It sets the
 * container up and runs its main process, which comes from the option `command` or from the image.
 * It stops the sandbox when that process exits, unless the command is the default one, and when the
 * sandbox's state is deleted on the host, since no client could then find the sandbox to stop it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Applies the setup file that the engine passed (see wire/setup.h), limits the capabilities and
 * system calls of all later processes, and starts the main process. Returns the file's HUTCH_SETUP_
 * flags, and dies on failure. */
uint32_t init_container(void);
/* Returns whether the main process is likely to keep running: it has become `sleep infinity`, or it
 * has run for a moment. */
bool init_main_process_settled(void);

/* Starts watching for the deletion of the sandbox's state on the host. */
void init_watch_for_deletion(void);
/* Handles SIGIO, which the kernel sends when a file is deleted from the directory that holds the
 * guest's program. If that program is gone, init_deletion_tick() begins to poll. */
void init_check_for_deletion(void);
/* Stops the sandbox if its state has been deleted. Returns the time at which to call this again. */
uint64_t init_deletion_tick(void);
