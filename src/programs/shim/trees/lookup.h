/* Finding files in a stack of layers as overlayfs would, without mounting it. Each search opens one
 * name at a time and follows no link, so nothing leads out of a layer. A failure ends the shim. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

/* A directory of the overlay. For each layer from the top down, `parts` has the directory that
 * gives it entries, or -1. All are -1 if the overlay has no such directory. */
struct merged_directory {
    int *parts;
    char *name;
    struct merged_directory *child; /* the last one that was opened in it, or NULL */
};

struct layer_stack {
    size_t count;
    const char *xattr_prefix;
    struct merged_directory root;
};

_Noreturn void die_reading_layers(void);

/* `paths` ends with NULL. */
void layer_stack_open(struct layer_stack *stack, char *const *paths, const char *xattr_prefix);
/* Gives the directory at the first `length` bytes of `path`. It is valid until the next call. */
const struct merged_directory *layer_stack_directory(struct layer_stack *stack, const char *path,
                                                     size_t length);
/* Gives the status of an entry, and returns the part of `directory` that holds it. For a missing
 * entry the status is all zero. */
int layer_stack_find(const struct layer_stack *stack, const struct merged_directory *directory,
                     const char *name, struct stat *status);
