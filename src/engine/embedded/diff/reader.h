/* The library's side of wire/layer_reader.h. */
#pragma once

#include "base/process/child.h"
#include "engine/engine.h"
#include "review/root/root.h"

struct hutch__layer_reader {
    const struct hutch__call *call;
    const struct hutch__child *shim;
    /* After a failed request, each later one fails with this too. HUTCH_EENGINE_FAILED means that
     * the shim has ended, and its exit says why. */
    hutch_error *failure;
};

/* These are the operations of struct hutch__root, whose context is the reader. */
int hutch__layer_reader_open(void *context, enum hutch__root_tree tree, const char *path,
                             struct hutch__root_file *out, hutch_error **err);
int hutch__layer_reader_list(void *context, const char *path, struct hutch__buf *out,
                             hutch_error **err);
