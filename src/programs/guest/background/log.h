/* A log is a ring buffer with the newest bytes of one output. Bytes are addressed by their offset
 * from the beginning of the output. All logs share one memory budget, and when that is used up, the
 * largest log loses its oldest bytes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/list.h"

struct log {
    struct hutch__node node;
    char *ring;
    size_t capacity;
    /* A new reader gets at most this much. A reader that keeps up is served from the whole ring. */
    size_t retained_bytes;
    /* The ring holds the bytes from offset `start` up to offset `end`. */
    uint64_t start;
    uint64_t end;
    /* Bytes from this offset on must not be dropped, because they have not been sent to the spawner
     * (see background.h). The offset is NEVER if there is no spawner. */
    uint64_t held_from;
};

/* With `is_held`, the log's process has a spawner, so no byte is dropped until `held_from` has
 * moved past it. On failure, this returns false and sets errno. */
bool log_open(struct log *log, size_t retained_bytes, bool is_held);
void log_close(struct log *log);
/* Returns how much may be added now. It is 0 if too much is waiting to be sent to the spawner. */
size_t log_room(const struct log *log);
/* Reads once from `fd` into the log, and returns the result of read(). */
ssize_t log_fill(struct log *log, int fd, size_t max_bytes);
/* Returns the offset at which a new reader begins. */
uint64_t log_oldest(const struct log *log);
/* Returns the bytes at `offset`, which must lie between `start` and `end`. If the ring wraps
 * around, *length is reduced to the part that is contiguous. */
const char *log_peek(const struct log *log, uint64_t offset, size_t *length);
