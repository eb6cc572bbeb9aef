/* The messages about background processes. An array of two holds the value for stdout, and then the
 * value for stderr. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_LABEL_MAX = 1024,
    HUTCH_PROCESSES_MAX = 4096,
    HUTCH_LOG_MAX = 256 << 20, /* This is the largest `retained_bytes` of a spawn. */
};

/* With this flag, no output is dropped before it has been sent on the link that spawned the
 * process. If that link falls behind, the process blocks on its writes. */
enum { HUTCH_SPAWN_LOSSLESS = 1 << 0 };

/* A spawn request's parameters are these fields, followed by a struct hutch__exec_parameters. */
struct hutch__spawn {
    uint32_t flags;
    uint64_t retained_bytes; /* The guest keeps this much of stdout, and as much of stderr. */
    const char *label;       /* A list of processes shows this text. */
};

void hutch__spawn_write(struct hutch__buf *out, const struct hutch__spawn *spawn);
bool hutch__spawn_read(struct hutch__reader *in, struct hutch__spawn *spawn);

/* A process I/O request reads a process's output, writes to its stdin, or both. */
enum {
    HUTCH_PROCESS_IO_STDOUT = 1 << 0,
    HUTCH_PROCESS_IO_STDERR = 1 << 1,
    HUTCH_PROCESS_IO_FOLLOW = 1 << 2, /* Go on until the process ends. */
    /* This is the request that a process with HUTCH_SPAWN_LOSSLESS waits for. Once output has been
     * sent in answer to it, the guest may drop that output. */
    HUTCH_PROCESS_IO_SPAWNER = 1 << 3,
    HUTCH_PROCESS_IO_INPUT = 1 << 4,
    HUTCH_PROCESS_IO_CLOSE = 1 << 5, /* The end of the input closes the process's stdin. */
    /* Send nothing until the process has ended, and then send the output that is still retained. */
    HUTCH_PROCESS_IO_AT_END = 1 << 6,
    HUTCH_PROCESS_IO_KNOWN = (1 << 7) - 1,
};

struct hutch__process_io {
    uint64_t id;
    uint32_t flags;
    uint64_t offsets[2]; /* The read starts at these offsets in the output. */
};

void hutch__process_io_write(struct hutch__buf *out, const struct hutch__process_io *request);
bool hutch__process_io_read(struct hutch__reader *in, struct hutch__process_io *request);

/* A gap stands for output that was dropped before this reader got it. */
struct hutch__gap {
    uint8_t channel;
    uint64_t length;
};

void hutch__gap_write(struct hutch__buf *out, const struct hutch__gap *gap);
bool hutch__gap_read(struct hutch__reader *in, struct hutch__gap *gap);

enum hutch__control_action {
    HUTCH_CONTROL_GET = 1,
    HUTCH_CONTROL_COLLECT, /* Get the process, and release it if it has ended. */
    HUTCH_CONTROL_RELEASE,
    HUTCH_CONTROL_SIGNAL, /* The argument is Linux's number for the signal. */
    HUTCH_CONTROL_RESIZE, /* The argument is rows << 16 | columns. */
    /* A lossless process stops waiting for this link to take its output. */
    HUTCH_CONTROL_STOP_HOLDING,
};

struct hutch__control {
    uint64_t id;
    uint8_t action;
    uint32_t argument;
};

void hutch__control_write(struct hutch__buf *out, const struct hutch__control *control);
bool hutch__control_read(struct hutch__reader *in, struct hutch__control *control);

enum {
    HUTCH_STATE_RUNNING = 1 << 0,
    HUTCH_STATE_TERMINAL = 1 << 1,
    HUTCH_STATE_STDIN_OPEN = 1 << 2,
};

struct hutch__process_state {
    uint64_t id;
    uint32_t flags;
    uint64_t started_ms; /* This is Unix time. */
    uint64_t time_us;    /* This is how long the process has run. */
    struct hutch__exit exit;
    uint64_t total_bytes[2];
    uint64_t dropped_bytes[2];
    const char *label;
};

void hutch__process_state_write(struct hutch__buf *out, const struct hutch__process_state *state);
bool hutch__process_state_read(struct hutch__reader *in, struct hutch__process_state *state);
