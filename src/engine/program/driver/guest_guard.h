/* Keeps a volume from taking the place of the mounted guest.
 *
 * The engines follow links on the way to a mount's target, and make deeper mounts last. So an
 * image, or a command before a restart, can turn a volume's path into a link to the guest's
 * directory. A program named "guest" in that volume would then run in place of the one that holds
 * the container back until the fence is up. On Apple it would also be the one to install the fence.
 */
#pragma once

#include "engine/program/driver/dialect.h"

/* Fails if a directory among the spec's mounts holds such a program now. */
int hutch__guest_guard_check(const struct hutch__call *call, const char *container_name,
                             hutch_error **err);
/* Copies the names of the engine's own volumes from an element of `inspect` to the document. */
int hutch__guest_guard_note_volumes(const json_t *element, struct hutch__container *container,
                                    hutch_error **err);
/* Fails if one of those volumes holds such a program now. The container must be stopped. */
int hutch__guest_guard_check_volumes(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err);
