#include "programs/guest/background/process.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/idle.h"
#include "programs/guest/process/stdio.h"

enum { RUNNING_MAX = 1024 };

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static struct hutch__list processes; /* newest first; each holds a reference while it is listed */
static size_t running_count;

static void let_go(struct background *process)
{
    if (--process->references)
        return;
    running_count -= process->running;
    if (process->running)
        idle_let_go();
    log_close(&process->taps[0].log);
    log_close(&process->taps[1].log);
    free(process);
}

static void notify(struct background *process)
{
    process->references++;
    LIST_EACH(watcher, watcher, &process->watchers)
        watcher->stream->ops->resume(watcher->stream);
    let_go(process);
}

static void add_watcher(struct watcher *watcher, struct stream *stream, struct background *process)
{
    *watcher = (struct watcher){ .stream = stream, .process = process };
    process->references++;
    hutch__list_add(&process->watchers, &watcher->node);
}

void background_unwatch(struct watcher *watcher)
{
    if (!watcher->process)
        return;
    hutch__list_remove(&watcher->process->watchers, &watcher->node);
    let_go(HUTCH_TAKE(watcher->process));
}

bool background_watch(struct watcher *watcher, struct stream *stream, uint64_t id)
{
    LIST_EACH(background, process, &processes) {
        if (process->id == id) {
            add_watcher(watcher, stream, process);
            return true;
        }
    }
    char message[160];
    snprintf(message, sizeof(message),
             "there is no process %" PRIu64
             "; `hutch ps` lists those that have not been released or lost to a stop",
             id);
    stream_fail_because(stream, HUTCH_FAILURE_NOT_FOUND, HUTCH_REASON_NO_SUCH_PROCESS, message);
    return false;
}

void background_release(struct background *process)
{
    hutch__list_remove(&processes, &process->node);
    let_go(process);
}

static void tap_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct tap *tap = HUTCH_CONTAINER(watch, struct tap, watch);
    size_t room = log_room(&tap->log);
    ssize_t got = room ? log_fill(&tap->log, watch->fd, room) : 0;
    if (got > 0)
        notify(tap->process);
    else if (got == 0 || errno != EAGAIN)
        watch_set(watch, 0);
}

/* What is in the pipe now is the process's output, and what comes later is not. */
static void tap_seal(struct tap *tap, bool is_terminal)
{
    size_t owed = tap->watch.fd < 0 ? 0 : stdio_waiting_bytes(tap->watch.fd, is_terminal);
    for (ssize_t got; owed && (got = log_fill(&tap->log, tap->watch.fd, owed)) > 0;)
        owed -= (size_t)got;
    stdio_drain(&tap->watch);
}

static void close_stdio(struct background *process)
{
    hutch__close(&process->stdin_fd);
    tap_seal(&process->taps[0], process->has_terminal);
    tap_seal(&process->taps[1], false);
}

/* The time in ms, which no earlier guest can have given out: nothing in a container is sure to
 * outlast a restart, and hosts share nothing. */
static uint64_t next_id(void)
{
    static uint64_t last;
    uint64_t now;
    while ((now = hutch__clock_us(CLOCK_REALTIME) / 1000) == last)
        usleep(100);
    last = now > last ? now : last + 1;
    return last;
}

static void make_room(void)
{
    struct background *oldest = NULL;
    if (processes.count < HUTCH_PROCESSES_MAX)
        return;
    LIST_EACH(background, process, &processes)
        oldest = process->running ? oldest : process;
    if (oldest)
        background_release(oldest);
}

static void enlist(struct background *process)
{
    make_room();
    process->id = next_id();
    process->references++;
    hutch__list_add(&processes, &process->node);
}

static void begun(void *owner)
{
    enlist(owner);
    notify(owner);
}

/* A program that catches TERM or INT and exits was ended by it all the same. */
static bool ended_by_our_signal(const struct background *process)
{
    unsigned fatal = process->exit.signal ? process->exit.signal : process->exit.code - 128U;
    return process->signals_sent & (SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT) |
                                    (fatal >= 1 && fatal <= 64 ? SIGNAL_BIT(fatal) : 0));
}

static void ended(void *owner, const struct job_outcome *outcome)
{
    struct background *process = owner;
    process->running = false;
    running_count--;
    idle_let_go();
    process->time_us = hutch__now_us() - process->began_us;
    process->exit = outcome->exit;
    if (ended_by_our_signal(process) && !(process->exit.flags & HUTCH_EXIT_KILLED))
        process->exit.flags |= HUTCH_EXIT_KILLED | HUTCH_EXIT_CLIENT_SIGNAL;
    process->failure = outcome->failure;
    process->reason = outcome->reason;
    if (outcome->failure)
        snprintf(process->label, sizeof(process->label), "%s", outcome->message);
    else if (!process->id)
        enlist(process);
    close_stdio(process);
    notify(process);
}

static void emptied(void *owner)
{
    struct background *process = owner;
    process->job = NULL;
    notify(process);
    let_go(process);
}

bool background_new(struct watcher *watcher, struct stream *stream,
                    const struct hutch__spawn *spawn)
{
    if (running_count >= RUNNING_MAX) {
        stream_fail(stream, HUTCH_FAILURE_LIMIT,
                    "1024 background processes are running in the sandbox; kill some");
        return false;
    }
    bool lossless = spawn->flags & HUTCH_SPAWN_LOSSLESS;
    struct background *process = calloc(1, sizeof(*process));
    if (process) {
        add_watcher(watcher, stream, process);
        process->stdin_fd = process->taps[0].watch.fd = process->taps[1].watch.fd = -1;
        process->running = true;
        running_count++;
        idle_hold();
        process->spawner = lossless ? stream->client : NULL;
        snprintf(process->label, sizeof(process->label), "%s", spawn->label);
    }
    if (process && log_open(&process->taps[0].log, spawn->retained_bytes, lossless) &&
        log_open(&process->taps[1].log, spawn->retained_bytes, lossless))
        return true;
    stream_fail(stream, HUTCH_FAILURE_LIMIT,
                "the sandbox is out of memory; release some processes");
    return false;
}

bool background_start(struct background *process, struct launch *launch, const int ours[3],
                      uint64_t timeout_ms)
{
    process->has_terminal = launch->flags & HUTCH_EXEC_WIRE_TERMINAL;
    process->stdin_fd = ours[LAUNCH_STDIN];
    for (size_t i = 0; i < HUTCH_COUNT(process->taps); i++) {
        process->taps[i].process = process;
        process->taps[i].watch =
            (struct watch){ .fd = ours[LAUNCH_STDOUT + i], .ready = tap_ready };
        watch_set(&process->taps[i].watch, EPOLLIN);
    }
    process->started_ms = hutch__clock_us(CLOCK_REALTIME) / 1000;
    process->began_us = hutch__now_us();
    process->job = job_start(launch, timeout_ms, ended, process);
    if (!process->job) {
        int cause = errno;
        close_stdio(process);
        errno = cause;
        return false;
    }
    process->references++;
    job_on_begin(process->job, begun);
    job_on_empty(process->job, emptied);
    return true;
}

void background_signal(struct background *process, int number)
{
    process->signals_sent |= SIGNAL_BIT(number);
    if (process->job && number == SIGKILL)
        job_kill(process->job);
    else if (process->job)
        job_signal(process->job, number);
}

void background_close_stdin(struct background *process)
{
    hutch__close(&process->stdin_fd);
    notify(process);
}

void background_hold(struct tap *tap, uint64_t offset)
{
    if (offset <= tap->log.held)
        return;
    tap->log.held = offset;
    watch_set(&tap->watch, EPOLLIN);
}

void background_detach(struct background *process, const struct client *spawner)
{
    if (process->spawner != spawner)
        return;
    process->spawner = NULL;
    background_hold(&process->taps[0], NEVER);
    background_hold(&process->taps[1], NEVER);
}

void backgrounds_forget_spawner(const struct client *spawner)
{
    LIST_EACH(background, process, &processes)
        background_detach(process, spawner);
}

void background_describe(const struct background *process, struct hutch__buf *out)
{
    struct hutch__process_state state = {
        .id = process->id,
        .flags = (process->running ? HUTCH_STATE_RUNNING : 0U) |
                 (process->has_terminal ? HUTCH_STATE_TERMINAL : 0U) |
                 (process->stdin_fd >= 0 ? HUTCH_STATE_STDIN_OPEN : 0U),
        .started_ms = process->started_ms,
        .time_us = process->running ? hutch__now_us() - process->began_us : process->time_us,
        .exit = process->exit,
        .label = process->label,
    };
    for (size_t i = 0; i < HUTCH_COUNT(process->taps); i++) {
        state.total_bytes[i] = process->taps[i].log.end;
        state.dropped_bytes[i] = log_oldest(&process->taps[i].log);
    }
    hutch__process_state_write(out, &state);
}

void background_answer(const struct watcher *watcher)
{
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    background_describe(watcher->process, &answer);
    stream_finish(watcher->stream, &answer);
}

void backgrounds_describe(struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf one = { 0 };
    static const struct background *newest_first[HUTCH_PROCESSES_MAX];
    size_t count = 0;
    LIST_EACH(background, process, &processes)
        newest_first[count++] = process;
    while (count) {
        background_describe(newest_first[--count], &one);
        hutch__frame_write(out, 0, HUTCH_FRAME_DATA, 0, one.data, one.length);
        hutch__buf_consume(&one, one.length);
    }
    out->failed |= one.failed;
}
