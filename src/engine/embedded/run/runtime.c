#include "engine/embedded/run/runtime.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/sockets.h"
#include "engine/embedded/net/unix_socket.h"
#include "engine/embedded/run/cgroup.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

enum {
    LAST_WORDS_MAX = 4096,
    EXIT_WAIT_MS = 100,
    ORPHAN_WAIT_MS = 3000,
};

int hutch__runtimes_find(const struct hutch__call *call, struct hutch__runtimes *out,
                         hutch_error **err)
{
    const char *chosen = hutch__json_string(call->options, "runtime");
    bool hybrid = hutch__cgroup_is_hybrid();
    const char *const usual[] = { hybrid ? "runc" : "crun", hybrid ? "crun" : "runc" };
    out->count = 0;
    for (size_t i = 0; i < (chosen ? 1 : HUTCH_COUNT(usual)); i++)
        out->count += hutch__path_find_program(chosen ? chosen : usual[i], &out->paths[out->count]);
    /* There crun is tried only for want of runc. */
    if (hybrid)
        out->count = HUTCH_MIN(out->count, 1);
    if (out->count)
        return 0;
    if (chosen)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the OCI runtime '%s' was not found; install it, or leave the option "
                           "'runtime' out",
                           chosen);
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                       "no OCI runtime was found; install the package runc or crun");
}

/* The guest holds a lock on its log, which can be seen without waking it. So does a runtime that is
 * still starting it. Returns 1, 0, or -1 with errno set. */
static int log_is_held(const struct hutch__call *call, const char *name, const char *file)
{
    struct flock lock = { .l_type = F_WRLCK };
    HUTCH_AUTO_CLOSE int log =
        open(hutch__container_path(call, name, file).text, O_RDONLY | O_CLOEXEC);
    if (log < 0)
        return errno == ENOENT ? 0 : -1;
    return fcntl(log, F_OFD_GETLK, &lock) < 0 ? -1 : lock.l_type != F_UNLCK;
}

int hutch__runtime_is_running(const struct hutch__call *call, const char *name, bool *running,
                              hutch_error **err)
{
    int held = log_is_held(call, name, HUTCH_LOG_FILE);
    if (held < 0)
        return hutch__fail_errno(err, "cannot tell whether container '%s' runs", name);
    *running = held && access(hutch__container_path(call, name, HUTCH_SOCKET).text, F_OK) == 0;
    return 0;
}

static int connect_to(const struct hutch__call *call, const char *name)
{
    return hutch__socket_connect(hutch__container_path(call, name, "").text, HUTCH_SOCKET);
}

int hutch__runtime_connect(const struct hutch__call *call, const struct hutch__container *container,
                           unsigned flags, struct hutch__transport *out, hutch_error **err)
{
    (void)flags;
    out->relay.out = connect_to(call, container->name);
    if (out->relay.out >= 0)
        return 0;
    if (errno == ENOENT || errno == ECONNREFUSED)
        return hutch__fail(err, HUTCH_ELINK_LOST, "the container has stopped");
    return hutch__fail_errno(err, "cannot connect to container '%s'", container->name);
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

int hutch__runtime_run(const struct hutch__call *call, const char *name, const json_t *launch,
                       const char *const *words, struct hutch__shim_job job, hutch_error **err)
{
    const char *runtime = hutch__json_string_or(launch, "runtime", "/");
    struct hutch__path directory = hutch__container_path(call, name, "");
    struct hutch__path state = hutch__container_path(call, name, "runtime");
    const char *argv[16] = { runtime, "--root", state.text };
    const char **word = argv + 3;
    if (hutch__json_flag(launch, "systemd"))
        *word++ = "--systemd-cgroup";
    else if (geteuid() != 0 && strcmp(base_name(runtime), "crun") == 0)
        *word++ = "--cgroup-manager=disabled";
    for (const char *const *next = words; *next; next++)
        *word++ = *next;
    struct hutch__path runtime_id =
        hutch__path("hutch-%s", hutch__json_string_or(launch, "id", ""));
    *word = runtime_id.text;

    struct hutch__path title = hutch__path("%s %s", base_name(runtime), words[0]);
    job.process.name = title.text;
    job.process.argv = argv;
    job.process.timeout_ms = call->timeout_ms;
    job.directory = directory.text;
    job.needs_user_bus = geteuid() != 0 && hutch__json_flag(launch, "systemd");
    return hutch__shim_run(call, &job, err);
}

/* runc sleeps 100 ms on a container that it finds still exiting. The pid may be stale, so it is
 * only ever waited for. */
static void await_exit(const struct hutch__call *call, const char *name)
{
    HUTCH_AUTO_BUF struct hutch__buf pid = { 0 };
    if (hutch__file_read(hutch__container_path(call, name, HUTCH_PID_FILE).text, 32, &pid, NULL) <
        0)
        return;
    HUTCH_AUTO_CLOSE int guest = (int)syscall(SYS_pidfd_open, strtol(pid.data, NULL, 10), 0);
    HUTCH_AUTO_CLOSE int still_listening = connect_to(call, name);
    if (guest >= 0 && still_listening < 0)
        poll(&(struct pollfd){ .fd = guest, .events = POLLIN }, 1, EXIT_WAIT_MS);
}

/* The child of a killed runtime goes on making mount points, or waits on a FIFO for its parent's
 * word. Let through, it becomes a guest that finds its first link closed, and exits. */
static void await_orphans(const struct hutch__call *call, const char *name, const json_t *launch)
{
    hutch__cgroup_remove(json_object_get(launch, "cgroups"));
    struct hutch__path fifo =
        hutch__path("runtime/hutch-%s/exec.fifo", hutch__json_string_or(launch, "id", ""));
    HUTCH_AUTO_CLOSE int reader =
        open(hutch__container_path(call, name, fifo.text).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    for (int ms = 0; ms < ORPHAN_WAIT_MS && (log_is_held(call, name, HUTCH_LOG_FILE) > 0 ||
                                             log_is_held(call, name, HUTCH_NETWORK_LOG) > 0);
         ms++)
        usleep(1000);
}

int hutch__runtime_stop(const struct hutch__call *call, const struct hutch__container *container,
                        uint64_t grace_ms, hutch_error **err)
{
    (void)grace_ms; /* the guest has given it to every process */
    const char *name = container->name;
    struct hutch__path launch_file = hutch__container_path(call, name, HUTCH_LAUNCH_FILE);
    struct hutch__path state = hutch__container_path(call, name, "runtime");
    json_auto_t *launch = NULL;
    int r = 0;
    await_exit(call, name);
    if (hutch__json_load(launch_file.text, &launch, NULL) == 0 && rmdir(state.text) < 0 &&
        errno != ENOENT)
        r = hutch__runtime_run(call, name, launch, (const char *[]){ "delete", "--force", NULL },
                               (struct hutch__shim_job){ 0 }, err);

    if (launch)
        await_orphans(call, name, launch);

    /* A runtime that has gone, or that lost its state, matters only if the guest lives on. */
    bool running = true;
    hutch__runtime_is_running(call, name, &running, NULL);
    if (running && r == 0)
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "container '%s' still runs, and its runtime has lost track of it; kill "
                           "its hutch-guest process",
                           name);
    if (running)
        return r;
    hutch__error_clear(err);
    HUTCH_TRY(hutch__scratch_discard(call, state.text, err));
    unlink(hutch__container_path(call, name, HUTCH_SOCKET).text);
    unlink(hutch__container_path(call, name, HUTCH_DRAFT_SOCKET).text);
    unlink(hutch__container_path(call, name, HUTCH_PID_FILE).text);
    /* runc's draft of it, which would bar the next start. */
    unlink(hutch__container_path(call, name, "." HUTCH_PID_FILE).text);
    unlink(hutch__container_path(call, name, HUTCH_NETWORK_API).text);
    hutch__sockets_remove(json_object_get(container->manifest, "config"));
    unlink(launch_file.text);
    return 0;
}

void hutch__runtime_read_exit_log(const struct hutch__call *call,
                                  const struct hutch__container *container, struct hutch__buf *out)
{
    hutch__file_read(hutch__container_path(call, container->name, HUTCH_LOG_FILE).text,
                     LAST_WORDS_MAX, out, NULL);
}
