/* The record of the commit that each repository of a volume has last brought to the host. */
#pragma once

#include "review/git/commits.h"

/* If the record cannot be written, the commit is forgotten, and its changes count as unapplied. */
void hutch__delivered_save(const struct hutch__repository *repository, const char *commit);
/* Gives the commit for the repository at the first `length` bytes of `path`, or false. */
bool hutch__delivered_load(const struct hutch__repository *repository, const char *path,
                           size_t length, char commit[65]);
