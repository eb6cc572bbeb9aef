#include "programs/guest/background/background.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/idle.h"
#include "programs/guest/process/stdio.h"

enum { RUNNING_MAX = 1024 };

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/* The newest process comes first. The list holds a reference to each. */
static struct hutch__list processes;
static size_t running_count;

static void drop_reference(struct background *process)
{
    process->references--;
    if (process->references)
        return;
    if (process->running) {
        running_count--;
        idle_release();
    }
    log_close(&process->outputs[0].log);
    log_close(&process->outputs[1].log);
    free(process);
}

/* A watcher's handler may drop the last reference to the process, so this holds one of its own. */
static void notify_watchers(struct background *process)
{
    process->references++;
    LIST_EACH(watcher, watcher, &process->watchers)
        watcher->stream->ops->resume(watcher->stream);
    drop_reference(process);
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
    drop_reference(HUTCH_TAKE(watcher->process));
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
             "; list the processes to see those that have not been released or lost to a stop",
             id);
    stream_fail_because(stream, HUTCH_FAILURE_NOT_FOUND, HUTCH_REASON_NO_SUCH_PROCESS, message);
    return false;
}

void background_release(struct background *process)
{
    hutch__list_remove(&processes, &process->node);
    drop_reference(process);
}

static void output_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct logged_output *output = HUTCH_CONTAINER(watch, struct logged_output, watch);
    size_t room = log_room(&output->log);
    ssize_t got = room ? log_fill(&output->log, watch->fd, room) : 0;
    if (got > 0)
        notify_watchers(output->process);
    else if (got == 0 || errno != EAGAIN)
        watch_set(watch, 0);
}

/* The bytes that are in the pipe when the process exits still count as its output. Anything that
 * its children write later is discarded. */
static void read_last_output(struct logged_output *output, bool is_terminal)
{
    size_t bytes_left =
        output->watch.fd < 0 ? 0 : stdio_waiting_bytes(output->watch.fd, is_terminal);
    while (bytes_left) {
        ssize_t got = log_fill(&output->log, output->watch.fd, bytes_left);
        if (got <= 0)
            break;
        bytes_left -= (size_t)got;
    }
    stdio_close_output(&output->watch);
}

static void close_stdio(struct background *process)
{
    hutch__close(&process->stdin_fd);
    read_last_output(&process->outputs[0], process->has_terminal);
    read_last_output(&process->outputs[1], false);
}

/* An id is the time in milliseconds, so that it differs from the ids of earlier guests. A counter
 * would have to be stored, and nothing in a container is sure to outlast a restart. */
static uint64_t next_id(void)
{
    static uint64_t last;
    uint64_t now = hutch__clock_us(CLOCK_REALTIME) / 1000;
    while (now == last) {
        usleep(100);
        now = hutch__clock_us(CLOCK_REALTIME) / 1000;
    }
    last = now > last ? now : last + 1;
    return last;
}

static void release_oldest_if_full(void)
{
    struct background *oldest = NULL;
    if (processes.count < HUTCH_PROCESSES_MAX)
        return;
    LIST_EACH(background, process, &processes) {
        if (!process->running)
            oldest = process;
    }
    if (oldest)
        background_release(oldest);
}

static void add_to_list(struct background *process)
{
    release_oldest_if_full();
    process->id = next_id();
    process->references++;
    hutch__list_add(&processes, &process->node);
}

static void job_begun(void *owner)
{
    add_to_list(owner);
    notify_watchers(owner);
}

static bool ended_by_client_signal(const struct background *process)
{
    /* A program that catches TERM or INT and then exits was still ended by that signal. */
    if (process->signals_sent & (SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGINT)))
        return true;
    /* A shell reports the signal that killed its child as 128 plus the signal's number. */
    int fatal = process->exit.signal ? process->exit.signal : process->exit.code - 128;
    return fatal >= 1 && fatal <= 64 && process->signals_sent & SIGNAL_BIT(fatal);
}

static void job_ended(void *owner, const struct job_outcome *outcome)
{
    struct background *process = owner;
    process->running = false;
    running_count--;
    idle_release();
    process->time_us = hutch__now_us() - process->started_monotonic_us;
    process->exit = outcome->exit;
    if (ended_by_client_signal(process) && !(process->exit.flags & HUTCH_EXIT_KILLED))
        process->exit.flags |= HUTCH_EXIT_KILLED | HUTCH_EXIT_CLIENT_SIGNAL;
    process->failure = outcome->failure;
    process->reason = outcome->reason;
    if (outcome->failure)
        snprintf(process->label, sizeof(process->label), "%s", outcome->message);
    else if (!process->id)
        add_to_list(process);
    close_stdio(process);
    notify_watchers(process);
}

static void job_emptied(void *owner)
{
    struct background *process = owner;
    process->job = NULL;
    notify_watchers(process);
    drop_reference(process);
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
        process->stdin_fd = process->outputs[0].watch.fd = process->outputs[1].watch.fd = -1;
        process->running = true;
        running_count++;
        idle_hold();
        process->spawner = lossless ? stream->client : NULL;
        snprintf(process->label, sizeof(process->label), "%s", spawn->label);
    }
    if (process && log_open(&process->outputs[0].log, spawn->retained_bytes, lossless) &&
        log_open(&process->outputs[1].log, spawn->retained_bytes, lossless))
        return true;
    stream_fail(stream, HUTCH_FAILURE_LIMIT,
                "the sandbox is out of memory; release some processes");
    return false;
}

bool background_start(struct background *process, struct launch *launch, const int guest_ends[3],
                      uint64_t timeout_ms)
{
    process->has_terminal = launch->flags & HUTCH_EXEC_WIRE_TERMINAL;
    process->stdin_fd = guest_ends[LAUNCH_STDIN];
    for (size_t i = 0; i < HUTCH_COUNT(process->outputs); i++) {
        process->outputs[i].process = process;
        process->outputs[i].watch =
            (struct watch){ .fd = guest_ends[LAUNCH_STDOUT + i], .ready = output_ready };
        watch_set(&process->outputs[i].watch, EPOLLIN);
    }
    process->started_ms = hutch__clock_us(CLOCK_REALTIME) / 1000;
    process->started_monotonic_us = hutch__now_us();
    process->job = job_start(launch, timeout_ms, job_ended, process);
    if (!process->job) {
        int error = errno;
        close_stdio(process);
        errno = error;
        return false;
    }
    process->references++;
    job_on_begin(process->job, job_begun);
    job_on_empty(process->job, job_emptied);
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
    notify_watchers(process);
}

void background_mark_sent(struct logged_output *output, uint64_t offset)
{
    if (offset <= output->log.held_from)
        return;
    output->log.held_from = offset;
    watch_set(&output->watch, EPOLLIN);
}

void background_drop_spawner(struct background *process, const struct client *spawner)
{
    if (process->spawner != spawner)
        return;
    process->spawner = NULL;
    background_mark_sent(&process->outputs[0], NEVER);
    background_mark_sent(&process->outputs[1], NEVER);
}

void backgrounds_drop_spawner(const struct client *spawner)
{
    LIST_EACH(background, process, &processes)
        background_drop_spawner(process, spawner);
}

void background_describe(const struct background *process, struct hutch__buf *out)
{
    struct hutch__process_state state = {
        .id = process->id,
        .started_ms = process->started_ms,
        .time_us =
            process->running ? hutch__now_us() - process->started_monotonic_us : process->time_us,
        .exit = process->exit,
        .label = process->label,
    };
    if (process->running)
        state.flags |= HUTCH_STATE_RUNNING;
    if (process->has_terminal)
        state.flags |= HUTCH_STATE_TERMINAL;
    if (process->stdin_fd >= 0)
        state.flags |= HUTCH_STATE_STDIN_OPEN;
    for (size_t i = 0; i < HUTCH_COUNT(process->outputs); i++) {
        state.total_bytes[i] = process->outputs[i].log.end;
        state.dropped_bytes[i] = log_oldest(&process->outputs[i].log);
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
    HUTCH_AUTO_BUF struct hutch__buf state = { 0 };
    static const struct background *newest_first[HUTCH_PROCESSES_MAX];
    size_t count = 0;
    LIST_EACH(background, process, &processes)
        newest_first[count++] = process;
    while (count) {
        background_describe(newest_first[--count], &state);
        hutch__frame_write(out, 0, HUTCH_FRAME_DATA, 0, state.data, state.length);
        hutch__buf_consume(&state, state.length);
    }
    if (state.failed)
        out->failed = true;
}
