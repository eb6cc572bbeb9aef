#include "transport/exec_transport.h"

#include <string.h>

#include "base/pattern.h"
#include "transport/exec_script.h"
#include "wire/machine.h"

/* This script creates the directory $1, and waits for the main process as the guest would: it
 * pauses for $2 seconds, and then looks up to $3 times whether that has become idle. It prints the
 * ids of the container's user, and whether that user can write to the directory. */
static const char settle_script[] =
    "mkdir -p \"$1\" 2>&-; sleep $2\n"
    "for i in $(seq $3); do\n"
    "  cat /proc/[0-9]*/comm 2>&- | grep -qx -e sleep -e hutch-idle && break; sleep 0.05\n"
    "done\n"
    "printf %s $(id -u):$(id -g); [ ! -w \"$1\" ] || printf ' writable'";

/* This script runs as root, and does for the user whose UID:GID is $2 what `guest own` would. It
 * changes nothing on a volume. It gives the directory $1 to that user only if it is missing or the
 * engine has just made it: empty, root's, and on the root filesystem. */
/* clang-format off */
static const char own_script[] =
    "is_own() { [ ! -L $1 ] && ! grep -q \" $1 \" /proc/mounts; }\n"
    "uid=${2%:*} name=" HUTCH_USER_NAME_PREFIX "${2%:*} git=" HUTCH_GIT_CONFIG "\n"
    "home=/home/$name; [ $uid != 0 ] || name=root home=/root\n"
    "{ chmod u+w /; mkdir -m 1777 /tmp; mkdir /home\n"
    "  listed=$(grep -m 1 \"^[^:]*:[^:]*:$uid:\" /etc/passwd) && home=$(echo \"$listed\" | cut -d: -f6)\n"
    "  case $home in /root | /home/*) is_own /home && mkdir -m 700 \"$home\" && chown $2 \"$home\" ;; esac\n"
    "  if [ -z \"$listed\" ] && is_own /etc && is_own /etc/passwd; then\n"
    "    [ -z \"$(tail -c 1 /etc/passwd)\" ] || echo >>/etc/passwd\n"
    "    echo $name:x:$2::$home:/bin/sh >>/etc/passwd\n"
    "  fi\n"
    /* The copy gives the new file the old one's mode, which may guard a credential. */
    "  if is_own /etc && is_own $git && touch $git && cp -p $git $git.new; then\n"
    "    { printf '" HUTCH_GIT_SETTINGS "' && cat $git; } >$git.new && mv $git.new $git; rm -f $git.new\n"
    "  fi; } 2>/dev/null\n"
    "[ \"$3\" != writable ] || exit 0\n"
    "[ ! -d \"$1\" ] || "
    "[ \"$(stat -c %d:%u:%a \"$1\")$(ls -A \"$1\")\" = $(stat -c %d /):0:755 ] || exit 0\n"
    "mkdir -p \"$1\" && { chown $2 \"$1\"; :; }";
/* clang-format on */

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

static int prepare_container(const struct hutch__call *call,
                             const struct hutch__container *container, unsigned flags,
                             hutch_error **err)
{
    static struct hutch__pattern answer_pattern = { .source = "[0-9]+:[0-9]+( writable)?" };
    const struct hutch__spec *spec = call->spec;
    bool is_new = flags & HUTCH_CONNECT_CREATED;
    /* These are HUTCH_SETTLE_MS and HUTCH_ENTRYPOINT_SETTLE_MS. */
    const char *pause = flags & HUTCH_CONNECT_BOOT && !spec->command_is_default ? "0.25" : "0";
    const char *looks = is_new && spec->command_is_default ? "40" : "0";
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    HUTCH_TRY(hutch__exec_script_run(call, container, NULL, settle_script, spec->working_dir, pause,
                                     looks, &answer, err));
    if (!is_new)
        return 0;
    /* The ids come from the container and go into a script that runs as root, so check them. */
    bool is_valid;
    HUTCH_TRY(hutch__pattern_match(&answer_pattern, hutch__buf_text(&answer), &is_valid, err));
    if (!is_valid)
        return 0;
    char *writable = answer.data;
    const char *ids = strsep(&writable, " ");
    return hutch__exec_script_run(call, container, "0:0", own_script, spec->working_dir, ids,
                                  writable, NULL, err);
}

int hutch__exec_transport_prepare(const struct hutch__call *call,
                                  const struct hutch__container *container, unsigned flags,
                                  struct hutch__child *keepalive, hutch_error **err)
{
    HUTCH_TRY(prepare_container(call, container, flags, err));
    if (!(flags & HUTCH_CONNECT_OWNED))
        return 0;
    const char *argv[] = { "sh", "-c", keepalive_script, NULL };
    return call->engine->exec(call, container, NULL, argv, keepalive, err);
}

void hutch__exec_transport_disown(const struct hutch__call *call,
                                  const struct hutch__container *container)
{
    hutch__exec_script_run(call, container, NULL, disown_script, keepalive_script, NULL, NULL, NULL,
                           NULL);
}

void hutch__exec_transport_terminate(const struct hutch__call *call,
                                     const struct hutch__container *container)
{
    hutch__exec_script_run(call, container, NULL, terminate_script, NULL, NULL, NULL, NULL, NULL);
}

uint64_t hutch__exec_transport_boot_id(const struct hutch__call *call,
                                       const struct hutch__container *container)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    if (hutch__exec_script_run(call, container, NULL, HUTCH_SH_READ_BOOT_ID "echo $hutch_boot",
                               NULL, NULL, NULL, &output, NULL) < 0)
        return 0;
    return strtoull(hutch__buf_text(&output), NULL, 10);
}
