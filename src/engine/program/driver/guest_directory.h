/* The directory in hutch's state that a container mounts to get its guest. */
#pragma once

#include "engine/engine.h"

/* Copies the directory's path from an element of `inspect` to the container's document. */
int hutch__driver_note_guest_directory(const json_t *element, struct hutch__container *container,
                                       hutch_error **err);
/* Puts a guest there again if the state has been deleted. A container cannot start without it,
 * since the guest is usually its entrypoint. */
int hutch__driver_restore_guest(const struct hutch__call *call,
                                const struct hutch__container *container, hutch_error **err);
/* Fails if the directory is in another HUTCH_HOME than the call's. A container that took this one's
 * place would get its mounts from the call's. */
int hutch__driver_check_home(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err);
/* Adds the remedy to the error of a `start` that failed because the directory is missing from
 * another HUTCH_HOME. It returns `code`. */
int hutch__driver_explain_missing_guest(const struct hutch__container *container, int code,
                                        hutch_error **err);
