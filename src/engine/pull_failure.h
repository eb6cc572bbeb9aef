/* Why a pull failed, and what to do about it.
 *
 * skopeo, Podman, Docker and Apple's program all exit with the same status whatever went wrong, so
 * the cause is read from their message. A message that is not recognised gets no remedy, because a
 * guess would send the user the wrong way. */
#pragma once

#include "engine/engine.h"

enum hutch__pull_failure {
    HUTCH_PULL_UNKNOWN,
    HUTCH_PULL_RATE_LIMITED,
    HUTCH_PULL_TRANSIENT, /* a server error or a broken connection, which is worth a retry */
    HUTCH_PULL_NOT_FOUND,
    HUTCH_PULL_DENIED, /* many registries also answer so for a repository that does not exist */
    HUTCH_PULL_TLS,
    HUTCH_PULL_UNREACHABLE, /* the registry's name is unknown, or no connection can be made */
    HUTCH_PULL_DISK_FULL,
};

enum hutch__pull_failure hutch__pull_failure_of(const char *message);

/* If `code` is HUTCH_EENGINE_FAILED or HUTCH_EIMAGE and the message of *err shows a known cause,
 * this appends the remedy. An image that was not found also gets HUTCH_REASON_NO_SUCH_IMAGE.
 * `login_command` is the engine's, such as "docker login". It returns `code`. */
int hutch__pull_failure_add_remedy(hutch_error **err, int code, const char *login_command);
/* The same for a step that uses no registry, where only a full disk can be the known cause. */
int hutch__pull_failure_add_local_remedy(hutch_error **err, int code);

struct hutch__pull_attempt {
    int (*run)(void *context, hutch_error **err); /* its `err` is never NULL */
    void *context;
    const char *reference;     /* for progress messages */
    const char *login_command; /* for the remedy */
};

/* Runs the attempt, and repeats it after a transient failure, up to three times and with a growing
 * pause. The last error is returned with its code unchanged, and with its remedy. */
int hutch__pull_with_retries(const struct hutch__call *call,
                             const struct hutch__pull_attempt *attempt, hutch_error **err);
