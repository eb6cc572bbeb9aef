/* The guest: the static program inside a sandbox that runs its commands. One thread, one loop, and
 * every signal blocked or read from a descriptor. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "programs/guest/core/client.h"
#include "programs/guest/core/defaults.h"
#include "programs/guest/core/idle.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/listener.h"
#include "programs/guest/init/attach.h"
#include "programs/guest/init/deletion.h"
#include "programs/guest/init/entrypoint.h"
#include "programs/guest/init/init.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/processes.h"
#include "programs/guest/requests/freeze.h"
#include "programs/guest/requests/usage.h"
#include "wire/attach.h"
#include "wire/setup.h"

static void signal_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct signalfd_siginfo info;
    if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGCHLD)
        jobs_reap();
    else if (info.ssi_signo == SIGIO)
        deletion_suspect();
    else if (info.ssi_pid == 0) /* from the host; a command's `kill 1` does nothing */
        life_stop();
}

static void take_signals(void)
{
    /* Commands inherit ignored signals. The raw call also reaches those that libc reserves. */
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
        die("cannot take signals: %s", strerror(errno));
    watch_set(&watch, EPOLLIN);
}

static void settle_in(void)
{
    prctl(PR_SET_NAME, "hutch-guest");
    umask(022);
    setsid();
    /* The host reads the inherited ones to their end, to learn that the runtime has finished. */
    HUTCH_AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            die("cannot open /dev/null: %s", strerror(errno));
    defaults.guest_uid = getuid();
    getrlimit(RLIMIT_NOFILE, &defaults.open_files);
    rlim_t most = defaults.open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ HUTCH_MIN(most, OPEN_FILES_MAX), most });
    defaults.guest_id = hutch__clock_us(CLOCK_REALTIME) << 12 ^ (uint64_t)getpid();
    defaults.boot_id = processes_boot_id();
}

static void turn(uint64_t deadline_ms)
{
    static uint64_t (*const timers[])(void) = { freeze_tick, idle_tick, deletion_tick, life_tick,
                                                jobs_next_tick };
    jobs_tick();
    clients_flush();
    for (size_t i = 0; i < HUTCH_COUNT(timers); i++) {
        uint64_t next = timers[i]();
        deadline_ms = HUTCH_MIN(deadline_ms, next);
    }
    loop_turn(deadline_ms);
}

static void begin_serving(void)
{
    settle_in();
    loop_init();
    take_signals();
    usage_init();
    if (!processes_each(NULL, NULL))
        die("cannot read /proc: %s", strerror(errno));
}

static void run_as_init(void)
{
    defaults.is_init = true;
    begin_serving();
    uint32_t flags = init_container();
    deletion_watch();
    while (!entrypoint_settled())
        turn(hutch__now_ms() + 1);
    listener_open(HUTCH_INIT_FD_LISTENER, flags & HUTCH_SETUP_OWNED);
}

static void run_as_daemon(const char *workdir, const char *flags)
{
    prctl(PR_SET_NAME, "hutch-attach");
    int listener = attach(workdir, flags);
    begin_serving();
    listener_open(listener, false);
}

int main(int argc, char **argv)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    /* Keeps commands out of the guest's memory and descriptors. */
    prctl(PR_SET_DUMPABLE, 0);
    if (argc >= 4 && strcmp(argv[1], "own") == 0)
        return attach_own(argv[2], argv[3]);
    if (argc == 2 && strcmp(argv[1], "check") == 0)
        return 0;

    /* As anything but PID 1, an init's stop would signal every process of the user. */
    if (argc == 2 && strcmp(argv[1], "init") == 0 && getpid() == 1)
        run_as_init();
    else if (argc >= 4 &&
             (strcmp(argv[1], "attach") == 0 || strcmp(argv[1], HUTCH_ATTACH_CURRENT) == 0))
        run_as_daemon(argv[2], argv[3]);
    else
        die("hutch starts this program inside a sandbox; it is not for direct use\n");
    for (;;)
        turn(NEVER);
}
