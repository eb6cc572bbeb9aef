/* The paths of one volume that a call is about. Each path is relative and normalized, and "" is the
 * whole volume. Code that walks the volume enters only the directories that are in the selection or
 * below a selected tree. */
#pragma once

#include "base/error.h"

enum hutch__selected {
    HUTCH_SELECTED_NOT,
    HUTCH_SELECTED_PARENT, /* a directory on the way to another selected path */
    HUTCH_SELECTED_TREE,   /* the path with all that lies below it */
};

struct hutch__selected_path {
    char *path;
    enum hutch__selected kind;
};

/* The items are kept in walk order, which directory.h defines. */
struct hutch__selection {
    struct hutch__selected_path *items;
    size_t count;
    size_t capacity;
};

void hutch__selection_clear(struct hutch__selection *selection);
int hutch__selection_add_tree(struct hutch__selection *selection, const char *path,
                              hutch_error **err);

/* Returns how this exact path is selected, without regard to a selected tree above it. */
enum hutch__selected hutch__selection_find(const struct hutch__selection *selection,
                                           const char *path);
/* Whether `path` is a selected tree or lies below one. */
bool hutch__selection_covers(const struct hutch__selection *selection, const char *path);
