/* The guest process itself: what it knows about its sandbox, and how it reports a fatal error. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "wire/fields.h"

enum { OPEN_FILES_MAX = 65536 };

/* Every field but `is_stopping` is set before the first keeper is forked, and never changes, so a
 * keeper can rely on its own copy of this struct. */
struct guest {
    /* The guest is either the container's init, or a daemon beside the container's main process,
     * the program whose exit ends the container. A daemon has only the rights that the engine gave
     * to the container. */
    bool is_init;
    uid_t uid;
    uint64_t id; /* For `id` and `boot_id`, see struct hutch__hello in wire/frame.h. */
    uint64_t boot_id;
    const char *default_cwd;
    struct hutch__strings default_env;
    const char *git_variable; /* See machine_git_variable(). */
    uint64_t command_capabilities;
    struct rlimit original_open_files; /* Commands get this limit, not the guest's raised one. */
    bool is_stopping;
};

extern struct guest guest;

/* Whether the guest may change the system's files. An init may, even where it is not root because
 * the sandbox has only one other user. */
static inline bool guest_is_privileged(void)
{
    return guest.is_init || geteuid() == 0;
}

/* Records why the sandbox is ending, in a file that the engine passed to the guest or, if the guest
 * is a daemon, on stderr. The host shows the text if the sandbox never became ready. */
void write_exit_log(const char *format, ...) HUTCH_PRINTF(1, 2);
#define die(...) (write_exit_log(__VA_ARGS__), _exit(1))
