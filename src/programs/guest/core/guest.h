/* The guest process itself: what it knows about its sandbox, and how it reports a fatal error. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "wire/fields.h"

enum { OPEN_FILES_MAX = 65536 };

/* Every field but `is_stopping` is set before the first keeper is forked, and never changes. */
struct guest {
    /* The guest is either the container's init, or a daemon beside the container's main process. A
     * daemon has only the rights that the engine gave to the container. */
    bool is_init;
    uid_t uid;
    uint64_t id; /* The hello carries `id` and `boot_id`, and wire/frame.h explains them. */
    uint64_t boot_id;
    const char *default_cwd;
    struct hutch__strings default_env;
    uint64_t command_capabilities;
    struct rlimit original_open_files; /* Commands get this limit, not the guest's raised one. */
    bool is_stopping;
};

extern struct guest guest;

/* Records why the sandbox is ending. The host shows the text if the sandbox never became ready. */
void write_exit_log(const char *format, ...) HUTCH_PRINTF(1, 2);
#define die(...) (write_exit_log(__VA_ARGS__), _exit(1))
