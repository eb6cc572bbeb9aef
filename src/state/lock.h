/* Named locks that exclude both threads and processes, and are released when their holder dies.
 * They can be taken even when the disk is full. */
#pragma once

#include "base/path.h"

/* A lock has two parts. One is a byte-range lock on HUTCH_HOME/format, the file that holds the
 * version of the state directory's layout. That file always exists, so this part needs no disk
 * space. It also reveals the holder's pid. The other part is a flock on HUTCH_HOME/locks/NAME.
 * Version 1 of the layout requires it, so other releases of hutch may rely on it. It is skipped if
 * the disk is too full to create that file. */
struct hutch__lock {
    bool is_held;
    int fd;                  /* holds the flock; -1 if that part was skipped */
    int range_fd;            /* holds the byte-range lock */
    struct hutch__path path; /* HUTCH_HOME/locks/NAME */
};

struct hutch__lock_wait {
    const hutch_cancel *cancel;
    /* This function is told who holds the lock, once a wait has lasted for a second. It may be
     * NULL. */
    void (*on_waiting)(void *user_data, const char *message);
    void *user_data;
};

/* A lock of any kind that can be tried without waiting. */
struct hutch__lock_attempt {
    int (*take_if_free)(void *context, bool *is_held, hutch_error **err);
    /* Returns the text that follows "waiting for " in a message. The caller frees it. It is NULL if
     * memory runs out. */
    char *(*describe_holder)(void *context);
    void *context;
};

/* Repeats the attempt until it has the lock, the wait is cancelled, or two hours have passed. */
int hutch__lock_retry(const struct hutch__lock_attempt *attempt,
                      const struct hutch__lock_wait *wait, hutch_error **err);

/* Takes the lock called `name`, and waits for it as hutch__lock_retry() does. A container's lock
 * has the container's name, and the name of any other lock starts with '_'. */
int hutch__lock_await(struct hutch__lock *lock, const char *home, const char *name,
                      const struct hutch__lock_wait *wait, hutch_error **err);
/* Like hutch__lock_await(), but it has no callback to report a long wait. */
int hutch__lock_take(struct hutch__lock *lock, const char *home, const char *name,
                     const hutch_cancel *cancel, hutch_error **err);
/* Does not wait. It succeeds without setting `is_held` if someone else holds the lock. */
int hutch__lock_take_if_free(struct hutch__lock *lock, const char *home, const char *name,
                             hutch_error **err);
void hutch__lock_release(struct hutch__lock *lock);
#define HUTCH_AUTO_LOCK(name) HUTCH_CLEANUP(hutch__lock_release) struct hutch__lock name = { 0 }

/* Tries flock(), and checks that `path` still names the same file, since a holder may remove it.
 * Fails with errno EWOULDBLOCK if it is held, and ENOENT if it is gone. */
bool hutch__lock_try(int fd, const char *path, int operation);
