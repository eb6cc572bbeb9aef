/* The reasons for which an apply writes nothing at all. Each message gives a remedy that loses no
 * more than it names. */
#pragma once

#include "review/changes.h"

/* A change under a `.git`, whose hooks and config run on the host. */
int hutch__refuse_git(const struct hutch__changes *changes, hutch_error **err);
/* A name of the kind that an apply gives to its own files. */
int hutch__refuse_reserved_names(const struct hutch__changes *changes, hutch_error **err);
/* A path that the host has changed too. */
int hutch__refuse_conflicts(const struct hutch__changes *changes, hutch_error **err);
