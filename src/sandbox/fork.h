/* A sandbox that starts from a checkpoint inherits the restrictions of the sandbox that was saved,
 * unless its caller sets its own. It never inherits a grant, such as a volume or a variable.
 *
 * A checkpoint can be replaced or removed, so a container keeps the restrictions that it was
 * created with in its manifest, beside the name of its seed. The config hash covers the inherited
 * options. A caller therefore reconnects both with the options that it first gave, and with the
 * inherited ones spelt out. */
#pragma once

#include "sandbox/sandbox.h"

/* What a checkpoint of this container passes on. */
json_t *hutch__fork_restrictions_of(const struct hutch__container *container);

/* Makes the object's options those that it would have with `container`. If that has no document,
 * they are those of a new one. *restrictions, which may be NULL, receives what they were inherited
 * from. It may be called only during a turn, or before the object is shared. */
int hutch__fork_inherit(hutch_sandbox *sandbox, const struct hutch__call *call,
                        const struct hutch__container *container, json_t **restrictions,
                        hutch_error **err);
/* For a new object, so that its instructions are right before its first start. It does what it can,
 * and leaves errors to the start. */
void hutch__fork_inherit_early(hutch_sandbox *sandbox);
/* After a start that found a container, which was not created from the caller's seed. */
void hutch__fork_warn_of_unused_seed(const struct hutch__call *call,
                                     const struct hutch__container *container);
