#include "guest/init.h"

#include <string.h>
#include <sys/prctl.h>

#include "guest/defaults.h"
#include "guest/entrypoint.h"
#include "guest/launch.h"
#include "guest/life.h"
#include "guest/seccomp.h"
#include "guest/workdir.h"
#include "wire/setup.h"

/* The guest keeps what it holds, but no program that it starts can gain more than this. */
static void bound_capabilities(void)
{
    for (unsigned long number = 0; number < 64; number++)
        if ((HUTCH_GUEST_CAPABILITIES & ~defaults.capabilities) >> number & 1 &&
            prctl(PR_CAPBSET_DROP, number) < 0)
            die("cannot drop a capability: %s", strerror(errno));
}

uint32_t init_container(void)
{
    static const char *setup_bytes;
    struct hutch__reader in;
    struct hutch__exec_body body;
    setup_bytes = body_load(HUTCH_INIT_FD_SETUP, &in);
    if (!setup_bytes || !hutch__exec_body_read(&in, &body))
        die("the guest got no valid setup");
    uint32_t flags = hutch__read_u32(&in);
    defaults.capabilities = hutch__read_u64(&in);
    defaults.cwd = body.cwd;
    defaults.env = body.env;

    char message[LAUNCH_MESSAGE_SIZE];
    if (!account_resolve(&defaults.account, body.user, message, sizeof(message)))
        die("%s", message);
    if (!workdir_make(defaults.cwd, defaults.account.uid, defaults.account.gid) &&
        !(flags & HUTCH_SETUP_RESTART))
        workdir_die(defaults.cwd);
    bound_capabilities();
    if (!seccomp_install(defaults.capabilities))
        die("cannot install the system call filter: %s", strerror(errno));

    if (body.argv.count)
        entrypoint_start(HUTCH_INIT_FD_SETUP, hutch__read_string(&body.argv.items));
    else
        close(HUTCH_INIT_FD_SETUP);
    return flags;
}
