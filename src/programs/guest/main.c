/* The guest is the static program that runs commands inside a sandbox. It has one thread and one
 * event loop, and every signal is either blocked or read from a descriptor. Each folder uses only
 * the ones that are listed before it:
 *
 *   core/        the event loop, /proc, the cgroup, and the guest's own state
 *   machine/     accounts, and what an ordinary machine has but an image may lack
 *   files/       file operations, which run in a worker process
 *   process/     starting, timing and killing process trees
 *   link/        the guest's end of the links, and the streams on them
 *   background/  background processes and their logs
 *   requests/    the handlers for each kind of request
 *   startup/     starting as the container's init, or as a daemon in it */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "programs/guest/background/background.h"
#include "programs/guest/core/cgroup.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/link/server.h"
#include "programs/guest/process/job.h"
#include "programs/guest/requests/freeze.h"
#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/requests/shutdown.h"
#include "programs/guest/requests/table.h"
#include "programs/guest/startup/attach_verb.h"
#include "programs/guest/startup/fence_verbs.h"
#include "programs/guest/startup/init.h"
#include "programs/guest/startup/main_verbs.h"
#include "programs/guest/startup/owner_verbs.h"
#include "wire/attach.h"
#include "wire/fence.h"
#include "wire/main_process.h"
#include "wire/owner_verbs.h"
#include "wire/setup.h"

static const struct server_hooks server_hooks = {
    .find_request = request_table_find,
    .client_closing = backgrounds_drop_spawner,
    .owner_lost = shutdown_begin_with_container,
};

static void signal_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct signalfd_siginfo info;
    if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGCHLD)
        jobs_reap();
    else if (info.ssi_signo == SIGIO)
        init_check_for_deletion();
    else if (info.ssi_pid == 0) /* This TERM is from the host, not a command's `kill 1`. */
        shutdown_begin();
}

static void watch_signals(void)
{
    /* Commands would inherit ignored signals, so all are reset. The raw call also reaches the
     * signals that libc reserves. */
    static const uint64_t default_action[4];
    for (int number = 1; number < _NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGIO);
    static struct watch watch = { .ready = signal_ready };
    watch.fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (watch.fd < 0)
        die("cannot watch for signals: %s", strerror(errno));
    watch_set(&watch, EPOLLIN);
}

static void set_up_process(void)
{
    prctl(PR_SET_NAME, "hutch-guest");
    umask(022);
    setsid();
    /* Stdio is redirected to /dev/null, because the host waits for end of file on the inherited
     * descriptors to learn that the runtime has finished. */
    HUTCH_AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            die("cannot open /dev/null: %s", strerror(errno));
    guest.uid = getuid();
    getrlimit(RLIMIT_NOFILE, &guest.original_open_files);
    rlim_t hard_limit = guest.original_open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ HUTCH_MIN(hard_limit, OPEN_FILES_MAX), hard_limit });
    /* The id only has to differ from those of earlier guests, so it mixes the time and the pid. */
    guest.id = hutch__clock_us(CLOCK_REALTIME) << 12 ^ (uint64_t)getpid();
    guest.boot_id = proc_boot_id();
}

/* Runs the timers that are due, and then waits for one event or for `deadline_ms`. */
static void run_once(uint64_t deadline_ms)
{
    static uint64_t (*const timers[])(void) = { freeze_tick, init_deletion_tick, shutdown_tick,
                                                gateway_ports_tick, jobs_next_tick };
    jobs_tick();
    server_flush();
    for (size_t i = 0; i < HUTCH_COUNT(timers); i++) {
        uint64_t next = timers[i]();
        deadline_ms = HUTCH_MIN(deadline_ms, next);
    }
    loop_run_once(deadline_ms);
}

static void set_up_guest(void)
{
    set_up_process();
    loop_init();
    watch_signals();
    cgroup_init();
    /* This call visits no process. It checks that /proc can be read, and makes proc_each() reserve
     * the descriptors that its later calls need. */
    if (!proc_each(NULL, NULL))
        die("cannot read /proc: %s", strerror(errno));
}

static void run_as_init(void)
{
    guest.is_init = true;
    set_up_guest();
    uint32_t flags = init_container();
    init_watch_for_deletion();
    while (!init_main_process_settled())
        run_once(hutch__now_ms() + 1);
    server_start(HUTCH_INIT_FD_LISTENER, flags & HUTCH_SETUP_OWNED, &server_hooks);
}

static void run_as_daemon(const char *workdir, const char *flags)
{
    prctl(PR_SET_NAME, "hutch-attach");
    int listener = attach_verb_run(workdir, flags);
    set_up_guest();
    if (strstr(flags, HUTCH_ATTACH_GATEWAY))
        gateway_ports_open();
    server_start(listener, false, &server_hooks);
}

int main(int argc, char **argv)
{
    /* This keeps commands out of the guest's memory and descriptors. */
    prctl(PR_SET_DUMPABLE, 0);
    /* These verbs run another program, which must not inherit blocked signals. */
    if (argc >= 2 && strcmp(argv[1], HUTCH_IDLE_VERB) == 0)
        idle_verb_run(argv);
    if (argc >= 4 && strcmp(argv[1], HUTCH_WITHIN_VERB) == 0)
        within_verb_run(argv[2], argv + 3);
    if (argc >= 6 && strcmp(argv[1], "enter") == 0)
        enter_verb_run(argv[2], argv[3], argv[4], argv + 5);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    if (argc >= 3 && strcmp(argv[1], "fence") == 0)
        return fence_verb_run(argv + 2);
    if (argc >= 3 && strcmp(argv[1], HUTCH_FIND_GUEST_VERB) == 0)
        return find_guest_verb_run(argv + 2);
    if (argc >= 4 && strcmp(argv[1], "own") == 0)
        return own_verb_run(argv[2], argv[3]);
    if (argc == 3 && strcmp(argv[1], HUTCH_TAKE_VERB) == 0)
        return take_verb_run(argv[2]);
    if (argc == 4 && strcmp(argv[1], HUTCH_GIVE_VERB) == 0)
        return give_verb_run(argv[2], argv[3]);
    /* This verb only shows that the program can be executed here. */
    if (argc == 2 && strcmp(argv[1], "check") == 0)
        return 0;

    /* The guest must be PID 1 to act as init. Otherwise its shutdown would signal every process of
     * the user. */
    if (argc == 2 && strcmp(argv[1], "init") == 0 && getpid() == 1)
        run_as_init();
    else if (argc >= 4 &&
             (strcmp(argv[1], "attach") == 0 || strcmp(argv[1], HUTCH_ATTACH_CURRENT) == 0))
        run_as_daemon(argv[2], argv[3]);
    else
        die("hutch starts this program inside a sandbox; it is not for direct use\n");
    for (;;)
        run_once(NEVER);
}
