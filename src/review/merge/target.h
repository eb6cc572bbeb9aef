/* Looking at what the tree that is to be written has now. */
#pragma once

#include "review/merge/writes.h"

struct hutch__target {
    struct hutch__volume *volume;
    enum hutch__tree tree;
    enum hutch__reading reading;
    struct hutch__cursor cursor;
    /* For each depth, the directory that was last looked into. */
    struct {
        struct hutch__listed_directory {
            struct hutch__buf path; /* with its slash */
            struct hutch__names names;
        } * items;
        size_t count;
        size_t capacity;
    } listed;
    struct hutch__buf misspelled; /* the last path that the tree has only in another case */
};

struct hutch__target hutch__target_of(struct hutch__volume *volume, enum hutch__tree tree,
                                      enum hutch__reading reading);
void hutch__target_clear(struct hutch__target *target);
#define HUTCH_AUTO_TARGET HUTCH_CLEANUP(hutch__target_clear) struct hutch__target

/* Begins a write to `path`, by filling in what the tree has there. The write's path is not a copy.
 * A file whose name differs in case is another file, even if the file system thinks otherwise. To
 * see that of a directory, it must be looked at before what it holds. */
int hutch__target_look(struct hutch__target *target, const char *path, struct hutch__write *out,
                       hutch_error **err);
