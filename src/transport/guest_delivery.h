/* Getting hutch's guest into a container and connecting to it, for an engine that has `exec`.
 *
 * The guest is normally mounted at HUTCH_GUEST_MOUNT when the container is created. If it is not
 * there, or cannot run, it is copied in through a shell's stdin. The host then runs the guest
 * through `exec`, and the stdin and stdout of that `exec` carry the link. wire/attach.h defines the
 * guest's command line and its first answer. */
#pragma once

#include "base/process/subprocess.h"
#include "engine/engine.h"

/* Implements an engine's `connect`. */
int hutch__guest_connect(const struct hutch__call *call, const struct hutch__container *container,
                         unsigned flags, struct hutch__transport *out, hutch_error **err);

/* Runs a program in the container and waits for it to exit. `user` may be NULL. `process` supplies
 * the name, the argv, the input and the outputs. */
int hutch__run_inside(const struct hutch__call *call, const struct hutch__container *container,
                      const char *user, struct hutch__subprocess process, hutch_error **err);

struct hutch__guest_file_name {
    char text[sizeof("guest-18446744073709551615")];
};

/* A container may have a guest for each of several CPU types. This gives the name that the one with
 * this index has in HUTCH_GUEST_MOUNT. */
struct hutch__guest_file_name hutch__guest_file_name(size_t index);
