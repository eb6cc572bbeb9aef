/* The requests that the host can send to the guest, and their answers. An OPEN frame's payload
 * holds the request's kind, the length of the body that follows in DATA frames, and the kind's
 * parameters. The _read functions that return a bool return false if their input is too short. */
#pragma once

#include "wire/frame.h"

enum hutch__request_kind {
    HUTCH_REQUEST_EXEC = 1,
    HUTCH_REQUEST_USAGE,
    HUTCH_REQUEST_SHUTDOWN,
    HUTCH_REQUEST_SPAWN,
    HUTCH_REQUEST_PROCESS_IO,
    HUTCH_REQUEST_LIST,
    HUTCH_REQUEST_CONTROL,
    HUTCH_REQUEST_FILE,
    HUTCH_REQUEST_CONNECT,
    HUTCH_REQUEST_CONFIGURE,
    HUTCH_REQUEST_ACCEPT,
    HUTCH_REQUEST_FREEZE,
    HUTCH_REQUEST_ACCEPT_CAPTURED,
    HUTCH_REQUEST_ACCEPT_QUERY,
};

/* The output of a captured connection begins with the IPv4 address and the port that the program
 * dialled. */
enum { HUTCH_CAPTURED_HEADER_SIZE = 6 };
/* A longer DNS query is cut off. */
enum { HUTCH_QUERY_MAX = 512 };

enum {
    HUTCH_EXEC_WIRE_SHELL = 1 << 0, /* argv holds one word, which is a line for sh. */
    HUTCH_EXEC_WIRE_MERGE = 1 << 1, /* stderr goes to stdout. */
    HUTCH_EXEC_WIRE_STDIN = 1 << 2,
    HUTCH_EXEC_WIRE_TERMINAL = 1 << 3,
    /* In cwd and in a file operation's paths, a first part "~" stands for $HOME. The host sets this
     * flag only if there is such a path, so an older guest refuses just those requests. */
    HUTCH_EXEC_WIRE_HOME = 1 << 4,
    HUTCH_EXEC_WIRE_KNOWN = (1 << 5) - 1,
};

/* An ephemeral sandbox stops when the link of its owner ends. After a configure request with this
 * flag, it no longer does. */
enum { HUTCH_CONFIGURE_DISOWN = 1 << 0 };

/* Linux refuses a longer argument or environment entry, counting its NUL. */
enum { HUTCH_WORD_MAX = 128 << 10 };
/* When a sandbox stops, this much time passes between TERM and KILL. */
enum { HUTCH_STOP_GRACE_MS = 2000 };

struct hutch__terminal_size {
    uint16_t rows;
    uint16_t columns;
};

void hutch__terminal_size_write(struct hutch__buf *out, struct hutch__terminal_size size);
struct hutch__terminal_size hutch__terminal_size_read(struct hutch__reader *in);

struct hutch__exec_parameters {
    uint32_t flags;
    uint64_t timeout_ms;              /* 0 means no timeout. */
    struct hutch__terminal_size size; /* This is sent only for a terminal. */
};

void hutch__exec_parameters_write(struct hutch__buf *out,
                                  const struct hutch__exec_parameters *exec);
bool hutch__exec_parameters_read(struct hutch__reader *in, struct hutch__exec_parameters *exec);

struct hutch__exec_body {
    const char *cwd; /* An empty cwd or user selects the sandbox's default. */
    const char *user;
    struct hutch__strings argv;
    struct hutch__strings env; /* Each entry is K=V, and a later entry wins. */
};

void hutch__exec_body_write(struct hutch__buf *out, const char *cwd, const char *user,
                            const char *const *argv, const char *const *env);
bool hutch__exec_body_read(struct hutch__reader *in, struct hutch__exec_body *body);

enum {
    HUTCH_EXIT_TIMED_OUT = 1 << 0,
    HUTCH_EXIT_KILLED = 1 << 1, /* hutch ended it, for any reason. */
    HUTCH_EXIT_OOM = 1 << 2,
    HUTCH_EXIT_STOPPED = 1 << 3, /* The sandbox's stop killed it. */
    /* The process was ended by a signal that a client sent, and not by a timeout, a forced kill or
     * the sandbox's stop. */
    HUTCH_EXIT_CLIENT_SIGNAL = 1 << 4,
    HUTCH_EXIT_NOT_STARTED = 1 << 5, /* The program could not be executed. */
};

struct hutch__exit {
    uint8_t code;
    uint8_t signal; /* This is Linux's number, or 0 after a normal exit. */
    uint32_t flags;
};

void hutch__exit_write(struct hutch__buf *out, const struct hutch__exit *exit);
bool hutch__exit_read(struct hutch__reader *in, struct hutch__exit *exit);

struct hutch__usage {
    uint64_t clock_us; /* This is the guest's monotonic clock. */
    uint64_t cpu_us;   /* This counts from the start of the sandbox. */
    uint64_t memory_used_bytes;
    uint64_t memory_limit_bytes;
    uint32_t cpu_limit_millicores;
};

void hutch__usage_write(struct hutch__buf *out, const struct hutch__usage *usage);
bool hutch__usage_read(struct hutch__reader *in, struct hutch__usage *usage);
