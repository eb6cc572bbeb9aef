/* Keeping other processes away from a file while it is written in place. A lease stops every
 * process from opening the file, but is not always granted. A lock stops only hutch's own writers.
 * Both end when the descriptor is closed. */
#pragma once

#include <stdbool.h>

/* How long a write waits for a file that another process is using. */
enum { HUTCH_BUSY_TIMEOUT_MS = 2000 };

enum hutch__lock_result {
    HUTCH_LOCK_TAKEN,
    HUTCH_LOCK_BUSY,
    HUTCH_LOCK_UNAVAILABLE,
};

/* Takes a lease; see F_SETLEASE in fcntl(2). F_WRLCK is busy while the file is open anywhere else,
 * and F_RDLCK while it is open for writing. A lease is unavailable to a user who does not own the
 * file, on some filesystems, and on macOS. */
enum hutch__lock_result hutch__lease_take(int fd, int type);
/* Takes the lock that hutch's writers share. The result is BUSY if another of them holds it, and
 * UNAVAILABLE if another program has locked the whole file. */
enum hutch__lock_result hutch__write_lock_take(int fd);
/* Opens without blocking on a FIFO or a device, but waits for another process's lease to end. */
int hutch__open_after_lease(int directory, const char *name, int flags);
void hutch__sleep_before_retry(void);
