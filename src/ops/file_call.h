/* One operation of the guest's file worker. */
#pragma once

#include "ops/dispatch.h"

/* The options that an operation takes, besides its flags. */
enum {
    HUTCH_TAKES_RANGE = 1 << 8,
    HUTCH_TAKES_MODE = 1 << 9,
    HUTCH_TAKES_PROGRESS = 1 << 10,
};

#define HUTCH_FILE_CONDITIONS (HUTCH_FILE_NO_REPLACE | HUTCH_FILE_IF_UNMODIFIED)

struct hutch__file_call {
    hutch_file_options options;
    /* Either may be NULL: the operation's input, as in struct hutch__input, and its output. */
    int (*produce)(void *context, struct hutch__buf *piece, hutch_error **err);
    int (*consume)(void *context, const char *bytes, size_t length, hutch_error **err);
    void *context;
    bool has_two_paths;
};

/* `takes` has HUTCH_FILE_ flags and the HUTCH_TAKES_ ones. */
int hutch__file_call_init(struct hutch__file_call *call, const hutch_file_options *options,
                          unsigned takes, hutch_error **err);
int hutch__file_path_check(const char *path, hutch_error **err);
/* `words` is the operation, a path in the sandbox, and its other operands. */
int hutch__file_call_run(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                         const char *const *words, hutch_error **err);
