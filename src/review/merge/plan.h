/* Working out how one tree's changes are merged into the other tree, the target. An apply merges
 * the clone's into the project, and a refresh the project's into the clone. Nothing is written. */
#pragma once

#include "review/merge/file_merge.h"

/* Appends the writes for the changes of one volume, and marks in each change how it is merged. The
 * changes must have been through hutch__find_renames(), and must outlive the writes. The caller
 * then calls hutch__writes_complete(). */
int hutch__plan_merge(struct hutch__changes *changes, enum hutch__tree target,
                      enum hutch__on_conflict on_conflict, struct hutch__writes *writes,
                      hutch_error **err);
