/* The newest bytes of one output, addressed by their offset from its beginning. All logs share one
 * budget, and when that is spent the largest loses its oldest bytes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/list.h"

struct log {
    struct hutch__node node;
    char *ring;
    size_t capacity;
    size_t retained_bytes; /* what a new reader can get; one that keeps up is served from all */
    uint64_t start;
    uint64_t end;
    uint64_t held; /* bytes from here on are owed to the spawner; NEVER without one */
};

/* False sets errno. */
bool log_open(struct log *log, size_t retained_bytes, bool is_held);
void log_close(struct log *log);
/* How much may be read in before the writer has to wait. */
size_t log_room(const struct log *log);
/* One read(), and its result. */
ssize_t log_fill(struct log *log, int fd, size_t most);
/* Where a new reader begins. */
uint64_t log_oldest(const struct log *log);
/* The bytes at `offset`, from start to end. Lowers *length to what lies in one piece. */
const char *log_peek(const struct log *log, uint64_t offset, size_t *length);
