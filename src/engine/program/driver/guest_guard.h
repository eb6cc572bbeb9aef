/* Keeps a volume from taking the place of the mounted guest.
 *
 * The engines follow links on the way to a mount's target, and make deeper mounts last. So an
 * image, or a command before a restart, can turn a volume's path into a link to the guest's
 * directory. A program named "guest" in that volume would then be run to install the fence, with
 * privileges. */
#pragma once

#include "engine/program/driver/dialect.h"

/* Fails if a directory among the spec's mounts holds such a program now. */
int hutch__guest_guard_check(const struct hutch__call *call, const char *container_name,
                             hutch_error **err);
/* Whether that check is too weak for the new container, whose files must then never be given to a
 * privileged `exec`. That is so if hutch cannot look into a volume, or commands can move one. */
bool hutch__guest_guard_is_uncertain(const struct hutch__run_command *command);
