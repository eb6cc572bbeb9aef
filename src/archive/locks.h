/* Keeping other processes away from a file while it is written in place. A lease makes every other
 * process wait to open the file, but is not always granted. The write lock is advisory, so it holds
 * back only other hutch processes. Both end when the descriptor is closed. */
#pragma once

#include <stdbool.h>

/* How long a write waits for a file that another process is using. */
enum { HUTCH_BUSY_TIMEOUT_MS = 2000 };

enum hutch__lock_result {
    HUTCH_LOCK_TAKEN,
    HUTCH_LOCK_BUSY,
    HUTCH_LOCK_UNAVAILABLE,
};

/* Takes a lease; see F_SETLEASE in fcntl(2). With the type F_WRLCK the result is BUSY while the
 * file is open anywhere else, and with F_RDLCK while it is open for writing. It is UNAVAILABLE for
 * a user who does not own the file, on some filesystems, and on macOS. */
enum hutch__lock_result hutch__lease_take(int fd, int type);
/* Takes the write lock, an exclusive fcntl() lock, without waiting. The result is BUSY if another
 * hutch process holds it. It is UNAVAILABLE if another program has locked the whole file, or if the
 * lock fails for any other reason. */
enum hutch__lock_result hutch__write_lock_take(int fd);
/* Opens without blocking on a FIFO or a device, but waits for another process's lease to end. */
int hutch__open_after_lease(int directory, const char *name, int flags);
void hutch__sleep_before_retry(void);
