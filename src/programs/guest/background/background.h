/* A background process is a job that belongs to the sandbox instead of to one request, and whose
 * output is kept in logs. A stream can watch one, and its `resume` handler is then called whenever
 * the process has changed.
 *
 * The spawner is the client that started a lossless process. Output is held until it has been sent
 * to the spawner, and the process waits if the spawner falls behind. */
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
    bool mid_line;                   /* The input so far ends in the middle of a line. */
    struct job *job;                 /* This is NULL once the whole tree is gone. */
    int stdin_fd;                    /* This is -1 once stdin is closed. */
    struct logged_output outputs[2]; /* The first is stdout, and the second stderr. */
    const struct client *spawner;
    struct hutch__list watchers;
    uint64_t started_ms; /* This is Unix time. */
    uint64_t started_monotonic_us;
    uint64_t time_us;
    uint64_t signals_sent; /* Bit N - 1 stands for signal N. */
    struct hutch__exit exit;
    /* If this is not 0, the process never began, and `label` holds the error message. */
    enum hutch__failure failure;
    hutch_reason reason;
    char label[HUTCH_LABEL_MAX + 1];
};

/* A watcher holds a reference to its process. */
struct watcher {
    struct hutch__node node;
    struct stream *stream;
    struct background *process;
};

/* Makes a process that has not started yet, and lets `watcher` watch it. If this returns false, it
 * has failed the stream. */
bool background_new(struct watcher *watcher, struct stream *stream,
                    const struct hutch__spawn *spawn);
/* Takes over all of the descriptors. On failure, this returns false and sets errno. */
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
/* Removes the process from the list. It is freed when its last watcher has gone. */
void background_release(struct background *process);

/* Appends a DATA frame with the state of each process, oldest first. */
void backgrounds_describe(struct hutch__buf *out);
void backgrounds_drop_spawner(const struct client *spawner);
