#include "programs/guest/init/entrypoint.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/processes.h"

enum { OUTPUT_KEPT = 1024 };

static struct {
    struct job *job;
    const char *program;
    uint64_t settled_at;
    struct watch pipe;
    struct hutch__buf output;
} entrypoint;

static bool read_output(void)
{
    char chunk[4096];
    ssize_t got = read(entrypoint.pipe.fd, chunk, sizeof(chunk));
    if (got > 0)
        hutch__buf_append_tail(&entrypoint.output, chunk, (size_t)got, OUTPUT_KEPT);
    else if (got == 0)
        watch_close(&entrypoint.pipe);
    return got > 0;
}

static void output_ready(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    read_output();
}

static void ended(void *owner, const struct job_outcome *outcome)
{
    (void)owner;
    entrypoint.job = NULL;
    for (int i = 0; i < 16 && read_output(); i++)
        continue;
    const struct hutch__exit *exit = &outcome->exit;
    if (outcome->failure)
        read_exit_log("%s", outcome->message);
    else if (!life_stopping())
        read_exit_log("its main process '%.200s' exited with %d, and must keep running; check "
                      "`command` and the image's entrypoint. %s%s",
                      entrypoint.program, exit->signal ? 128 + exit->signal : exit->code,
                      entrypoint.output.length ? "Its output: " : "It printed nothing",
                      hutch__buf_text(&entrypoint.output));
    life_stop();
}

void entrypoint_start(int body_fd, const char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        die("cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    entrypoint.pipe = (struct watch){ .fd = ends[0], .ready = output_ready };
    watch_set(&entrypoint.pipe, EPOLLIN);
    struct launch launch = { .fds = { [LAUNCH_STDIN] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                                      [LAUNCH_STDOUT] = ends[1],
                                      [LAUNCH_STDERR] = fcntl(ends[1], F_DUPFD_CLOEXEC, 0),
                                      [LAUNCH_BODY] = body_fd } };
    entrypoint.program = program;
    entrypoint.settled_at = hutch__now_ms() + HUTCH_SETTLE_MS;
    entrypoint.job = job_start(&launch, 0, ended, NULL);
    if (!entrypoint.job)
        die("cannot start the main process: %s", strerror(errno));
}

bool entrypoint_settled(void)
{
    if (!entrypoint.job)
        return !life_stopping();
    return hutch__now_ms() >= entrypoint.settled_at || process_is_idling(job_pid(entrypoint.job));
}
