/* The messages about background processes. Arrays of two hold stdout, then stderr. */
#pragma once

#include "wire/requests.h"

enum {
    HUTCH_LABEL_MAX = 1024,
    HUTCH_PROCESSES_MAX = 4096,
    HUTCH_LOG_MAX = 256 << 20,
};

enum { HUTCH_SPAWN_LOSSLESS = 1 << 0 };

/* The parameters of an exec follow these. */
struct hutch__spawn {
    uint32_t flags;
    uint64_t retained_bytes; /* per stream */
    const char *label;       /* what a listing shows */
};

void hutch__spawn_write(struct hutch__buf *out, const struct hutch__spawn *spawn);
bool hutch__spawn_read(struct hutch__reader *in, struct hutch__spawn *spawn);

enum {
    HUTCH_ATTACH_STDOUT = 1 << 0,
    HUTCH_ATTACH_STDERR = 1 << 1,
    HUTCH_ATTACH_FOLLOW = 1 << 2,  /* until the process ends */
    HUTCH_ATTACH_SPAWNER = 1 << 3, /* what is sent no longer holds a lossless process up */
    HUTCH_ATTACH_INPUT = 1 << 4,
    HUTCH_ATTACH_CLOSE = 1 << 5,  /* the end of the input closes the process's stdin */
    HUTCH_ATTACH_AT_END = 1 << 6, /* only what is retained when the process has ended */
    HUTCH_ATTACH_KNOWN = (1 << 7) - 1,
};

struct hutch__attach {
    uint64_t id;
    uint32_t flags;
    uint64_t offsets[2];
};

void hutch__attach_write(struct hutch__buf *out, const struct hutch__attach *attach);
bool hutch__attach_read(struct hutch__reader *in, struct hutch__attach *attach);

/* Output that was dropped before this reader got it. */
struct hutch__gap {
    uint8_t channel;
    uint64_t length;
};

void hutch__gap_write(struct hutch__buf *out, const struct hutch__gap *gap);
bool hutch__gap_read(struct hutch__reader *in, struct hutch__gap *gap);

enum hutch__control_action {
    HUTCH_CONTROL_GET = 1,
    HUTCH_CONTROL_COLLECT, /* get, and release if it has ended */
    HUTCH_CONTROL_RELEASE,
    HUTCH_CONTROL_SIGNAL, /* the argument is Linux's number */
    HUTCH_CONTROL_RESIZE, /* the argument is rows << 16 | columns */
    HUTCH_CONTROL_DETACH, /* this link no longer holds the process up */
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
    uint64_t started_ms; /* since 1970 */
    uint64_t time_us;
    struct hutch__exit exit;
    uint64_t total_bytes[2];
    uint64_t dropped_bytes[2];
    const char *label;
};

void hutch__process_state_write(struct hutch__buf *out, const struct hutch__process_state *state);
bool hutch__process_state_read(struct hutch__reader *in, struct hutch__process_state *state);
