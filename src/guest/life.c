#include "guest/life.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "guest/client.h"
#include "guest/job.h"
#include "guest/keeper.h"
#include "wire/setup.h"

/* After the KILL, for results to reach their clients. */
enum { REPORT_MS = 300 };

static uint64_t kill_at = NEVER;

void last_words(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(HUTCH_INIT_FD_LOG, format, arguments);
    va_end(arguments);
}

bool life_stopping(void)
{
    return kill_at != NEVER;
}

void life_stop(void)
{
    if (life_stopping())
        return;
    kill_at = hutch__now_ms() + HUTCH_STOP_GRACE_MS;
    clients_stop_listening();
    jobs_mark_killed();
    kill(-1, SIGTERM);
    kill(-1, SIGCONT);
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

uint64_t life_tick(void)
{
    if (!life_stopping())
        return NEVER;
    keepers_retire_idle();
    uint64_t now = hutch__now_ms();
    if (now >= kill_at + REPORT_MS || (!has_children() && !clients_owed(&shutdown_request))) {
        clients_finish_all(&shutdown_request);
        _exit(0);
    }
    if (now < kill_at)
        return kill_at;
    kill(-1, SIGKILL);
    return kill_at + REPORT_MS;
}

/* The stream stays open, and is answered as the guest's last act. */
static void shutdown_begin(struct stream *stream, struct hutch__reader *parameters)
{
    (void)stream;
    (void)parameters;
    life_stop();
}

const struct request_ops shutdown_request = { .size = sizeof(struct stream),
                                              .open = shutdown_begin };
