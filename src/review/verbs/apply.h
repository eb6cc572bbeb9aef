/* The part of an apply that the undo of one shares. */
#pragma once

#include "review/pending.h"
#include "review/store/deltas.h"

/* Gives how many changes were left because they conflict, and appends some of their names. */
size_t hutch__name_conflicts(const struct hutch__pending *pending, struct hutch__buf *names);
/* Stores both versions of each write to a project, and appends its delta. */
int hutch__add_project_deltas(struct hutch__pending *pending, struct hutch__deltas *deltas,
                              hutch_error **err);
