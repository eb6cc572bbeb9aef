/* A .git that was made for the clone (git/worktree.h) is in no base. So it is saved as a list of
 * additions. A new clone keeps the objects of its own such
 * .git, and gets the saved files in the place of all the others. */
#pragma once

#include "review/saved/files.h"
#include "review/scan/scan.h"

/* Does what hutch__scan() does, but it enters each private .git too. */
int hutch__private_scan(const struct hutch__scan *scan, struct hutch__findings *out,
                        hutch_error **err);
/* Saves what each .git among the changes of such a scan was copied from, and gives whether the
 * sandbox has changed anything at all. */
int hutch__private_save(const struct hutch__saved_volume *saved,
                        const struct hutch__changes *changes, bool *has_changes, hutch_error **err);

/* Lists each file of the new clone's private repositories that has to go, in walk order. */
int hutch__private_list_surplus(struct hutch__volume *volume,
                                const struct hutch__saved_volume *saved,
                                struct hutch__entry_list *out, hutch_error **err);
/* Call this once the clone has the saved files. */
int hutch__private_restore_records(const struct hutch__volume *volume,
                                   const struct hutch__saved_volume *saved, hutch_error **err);
