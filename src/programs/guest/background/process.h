/* Background processes: jobs that belong to the sandbox, with their output kept in logs. Streams
 * watch one, and their `resume` is called whenever it has changed. */
#pragma once

#include "programs/guest/background/log.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/core/stream.h"
#include "programs/guest/process/job.h"
#include "wire/background.h"

struct tap {
    struct watch watch;
    struct log log;
    struct background *process;
};

struct background {
    struct hutch__node node;
    unsigned references;
    uint64_t id; /* 0 until it has begun */
    bool running;
    bool has_terminal;
    bool mid_line;   /* as in struct input */
    struct job *job; /* until the whole tree is gone */
    int stdin_fd;    /* -1 once closed */
    struct tap taps[2];
    const struct client *spawner; /* whom its output is held for */
    struct hutch__list watchers;
    uint64_t started_ms; /* since 1970 */
    uint64_t began_us;
    uint64_t time_us;
    uint64_t signals_sent; /* bit N - 1 for signal N */
    struct hutch__exit exit;
    enum hutch__failure failure; /* not 0: it never began, and `label` says why */
    hutch_reason reason;
    char label[HUTCH_LABEL_MAX + 1];
};

struct watcher {
    struct hutch__node node;
    struct stream *stream;
    struct background *process;
};

/* Makes a process that `watcher` watches, with nothing started. False has failed the stream. */
bool background_new(struct watcher *watcher, struct stream *stream,
                    const struct hutch__spawn *spawn);
/* Takes over all the descriptors. False sets errno. */
bool background_start(struct background *process, struct launch *launch, const int ours[3],
                      uint64_t timeout_ms);
/* False has failed the stream. */
bool background_watch(struct watcher *watcher, struct stream *stream, uint64_t id);
void background_unwatch(struct watcher *watcher);

void background_describe(const struct background *process, struct hutch__buf *out);
/* Answers a stream with the description. */
void background_answer(const struct watcher *watcher);
void background_signal(struct background *process, int number);
void background_close_stdin(struct background *process);
/* The spawner has been sent this output up to `offset`; with NEVER, it wants no more. */
void background_hold(struct tap *tap, uint64_t offset);
void background_detach(struct background *process, const struct client *spawner);
void background_release(struct background *process);

/* Appends a DATA frame with the description of each, oldest first. */
void backgrounds_describe(struct hutch__buf *out);
void backgrounds_forget_spawner(const struct client *spawner);
