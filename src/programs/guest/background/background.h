/* A background process is a job that belongs to the sandbox instead of to one request, and whose
 * output is kept in logs. A stream can watch one, and its `resume` handler is then called whenever
 * the process has changed.
 *
 * A log normally drops its oldest bytes when it is full. A process that was started with
 * HUTCH_SPAWN_LOSSLESS is different, and the client that started it is called its spawner. Its
 * output is held, which means that it is not dropped, until it has been sent to the spawner. If the
 * spawner falls behind, the process blocks on its writes. */
#pragma once

#include "programs/guest/background/log.h"
#include "programs/guest/link/stream.h"
#include "programs/guest/process/job.h"
#include "wire/background.h"

/* This copies the process's stdout or stderr into a log. */
struct logged_output {
    struct watch watch;
    struct log log;
    struct background *process;
};

struct background {
    struct hutch__node node;
    unsigned references;
    uint64_t id; /* This is 0 until the process has begun. */
    bool running;
    bool has_terminal;
    /* The input so far ends in the middle of a line; see struct input. */
    bool mid_line;
    struct job *job;                 /* This is NULL once the whole tree is gone. */
    int stdin_fd;                    /* This is -1 once stdin is closed. */
    struct logged_output outputs[2]; /* The first is stdout, and the second stderr. */
    const struct client *spawner;
    struct hutch__list watchers;
    uint64_t started_ms; /* This is Unix time. */
    uint64_t started_monotonic_us;
    uint64_t time_us;      /* This is how long the process ran, once it has ended. */
    uint64_t signals_sent; /* Bit N - 1 stands for signal N. */
    struct hutch__exit exit;
    /* If this is not 0, the process never began, and `label` holds the error message. */
    enum hutch__failure failure;
    hutch_reason reason;
    char label[HUTCH_LABEL_MAX + 1];
};

/* A watcher ties a stream to the process that it watches, and holds a reference to that process. */
struct watcher {
    struct hutch__node node;
    struct stream *stream;
    struct background *process;
};

/* Makes a process that has not started yet, and lets `watcher` watch it. If this returns false, it
 * has failed the stream. */
bool background_new(struct watcher *watcher, struct stream *stream,
                    const struct hutch__spawn *spawn);
/* Starts the process, and takes over the descriptors of `launch` and `guest_ends`, which
 * stdio_open() explains. On failure, this returns false and sets errno. */
bool background_start(struct background *process, struct launch *launch, const int guest_ends[3],
                      uint64_t timeout_ms);
/* Watches the process with this id. If there is none, this fails the stream and returns false. */
bool background_watch(struct watcher *watcher, struct stream *stream, uint64_t id);
void background_unwatch(struct watcher *watcher);

/* Appends the process's state, as the protocol encodes it. */
void background_describe(const struct background *process, struct hutch__buf *out);
/* Finishes the watcher's stream, with the process's state as the answer. */
void background_answer(const struct watcher *watcher);
void background_signal(struct background *process, int number);
void background_close_stdin(struct background *process);
/* Records that the spawner has been sent this output up to `offset`, so those bytes may be dropped.
 * With NEVER, all later output may be dropped too. */
void background_mark_sent(struct logged_output *output, uint64_t offset);
/* If this client is the process's spawner, output is no longer held for it. */
void background_drop_spawner(struct background *process, const struct client *spawner);
/* Forgets the process, so that its id no longer finds it. It is freed once its last watcher and its
 * whole process tree have gone. */
void background_release(struct background *process);

/* Appends a DATA frame with the state of each process, oldest first. */
void backgrounds_describe(struct hutch__buf *out);
void backgrounds_drop_spawner(const struct client *spawner);
