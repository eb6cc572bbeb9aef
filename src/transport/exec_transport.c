#include "transport/exec_transport.h"

#include "base/pattern.h"
#include "transport/exec_script.h"

/* This script waits $2 seconds and creates the directory $1. If the container's user cannot write
 * there, it prints that user's ids. */
static const char make_working_dir_script[] =
    "sleep $2; mkdir -p \"$1\" 2>&-; [ -w \"$1\" ] || printf %s $(id -u):$(id -g)";

/* This script makes $2, a UID:GID, the owner of the directory $1, but only if it is missing or the
 * engine has just made it: empty, root's, and on the root filesystem. A directory on a volume is
 * never changed. */
static const char chown_working_dir_script[] =
    "[ ! -d \"$1\" ] || "
    "[ \"$(stat -c %d:%u:%a \"$1\")$(ls -A \"$1\")\" = $(stat -c %d /):0:755 ] || exit 0\n"
    "mkdir -p \"$1\" && { chown $2 \"$1\"; :; }";

/* This script stops the container when its stdin closes, which happens when its owner exits. */
static const char keepalive_script[] = "cat; kill 1 -1";

/* This script kills each process whose whole command line is `sh -c $1`. */
static const char disown_script[] =
    "for f in $(grep -ls \"$1\" /proc/[0-9]*/cmdline); do\n"
    "  [ \"$(tr '\\0' ' ' <$f)\" != \"sh -c $1 \" ] || kill -9 $(echo $f | cut -d/ -f3)\n"
    "done";

/* This script sends TERM to every command. It first sends URG, which tells each command's script
 * (see exec_script.c) that the sandbox is stopping. The loop then waits for the commands to end,
 * for nearly HUTCH_STOP_GRACE_MS. */
static const char terminate_script[] =
    HUTCH_SH_JOB_PIDS "p=$(job_pids); [ -n \"$p\" ] || exit; kill -URG -1; kill $p\n"
                      "for i in $(seq 18); do sleep 0.1; [ -n \"$(job_pids)\" ] || break; done";

static int prepare_working_dir(const struct hutch__call *call,
                               const struct hutch__container *container, unsigned flags,
                               hutch_error **err)
{
    static struct hutch__pattern ids_pattern = { .source = "[0-9]+:[0-9]+" };
    const char *working_dir = call->spec->working_dir;
    /* The start has to fail if the main process exits at once, so the script waits for
     * HUTCH_SETTLE_MS (0.25 s) to see whether it does. */
    bool may_exit_at_once = flags & HUTCH_CONNECT_BOOT && !call->spec->command_is_default;
    HUTCH_AUTO_BUF struct hutch__buf ids = { 0 };
    HUTCH_TRY(hutch__exec_script_run(call, container, NULL, make_working_dir_script, working_dir,
                                     may_exit_at_once ? "0.25" : "0", &ids, err));
    if (!(flags & HUTCH_CONNECT_CREATED) || !ids.length)
        return 0;
    /* The ids come from the container and go into a script that runs as root, so check them. */
    bool are_ids;
    HUTCH_TRY(hutch__pattern_match(&ids_pattern, ids.data, &are_ids, err));
    if (!are_ids)
        return 0;
    return hutch__exec_script_run(call, container, "0:0", chown_working_dir_script, working_dir,
                                  ids.data, NULL, err);
}

int hutch__exec_transport_prepare(const struct hutch__call *call,
                                  const struct hutch__container *container, unsigned flags,
                                  struct hutch__child *keepalive, hutch_error **err)
{
    HUTCH_TRY(prepare_working_dir(call, container, flags, err));
    if (!(flags & HUTCH_CONNECT_OWNED))
        return 0;
    const char *argv[] = { "sh", "-c", keepalive_script, NULL };
    return call->engine->exec(call, container, NULL, argv, keepalive, err);
}

void hutch__exec_transport_disown(const struct hutch__call *call,
                                  const struct hutch__container *container)
{
    hutch__exec_script_run(call, container, NULL, disown_script, keepalive_script, NULL, NULL,
                           NULL);
}

void hutch__exec_transport_terminate(const struct hutch__call *call,
                                     const struct hutch__container *container)
{
    hutch__exec_script_run(call, container, NULL, terminate_script, NULL, NULL, NULL, NULL);
}

uint64_t hutch__exec_transport_boot_id(const struct hutch__call *call,
                                       const struct hutch__container *container)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    if (hutch__exec_script_run(call, container, NULL, HUTCH_SH_READ_BOOT_ID "echo $hutch_boot",
                               NULL, NULL, &output, NULL) < 0)
        return 0;
    return strtoull(hutch__buf_text(&output), NULL, 10);
}
