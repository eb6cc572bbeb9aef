#include "programs/guest/background/log.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "programs/guest/core/cgroup.h"
#include "programs/guest/core/loop.h"

enum {
    BUDGET_MAX = 512 << 20,
    /* A ring has at least this size, however small `retained_bytes` is, so that a reader can lag
     * this far behind. It is also the most that a running process may be ahead of its spawner. */
    LAG_MAX = 256 << 10,
    /* A process may always be this far ahead of its spawner, however many logs there are. */
    LAG_MIN = 4 << 10,
    /* When a process with a spawner ends, its log has to take all that is still in the pipe without
     * dropping anything, so its ring has room for this much more than LAG_MAX. */
    PIPE_MAX = 1 << 20,
};

static struct hutch__list logs;
static uint64_t budget_bytes;
static uint64_t used_bytes;

bool log_open(struct log *log, size_t retained_bytes, bool is_held)
{
    size_t capacity = LAG_MAX + (is_held ? PIPE_MAX : 0);
    if (capacity < retained_bytes)
        capacity = retained_bytes;
    char *ring = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ring == MAP_FAILED)
        return false;
    /* Without MADV_DONTFORK, each new keeper would keep a copy of the log. Without MADV_NOHUGEPAGE,
     * a few bytes could cost 2 MiB. */
    madvise(ring, capacity, MADV_DONTFORK);
    madvise(ring, capacity, MADV_NOHUGEPAGE);
    *log = (struct log){ .ring = ring,
                         .capacity = capacity,
                         .retained_bytes = retained_bytes,
                         .held_from = is_held ? 0 : NEVER };
    if (!budget_bytes) {
        uint64_t share = cgroup_memory_limit_bytes() / 4;
        budget_bytes = share ? HUTCH_MIN(share, BUDGET_MAX) : BUDGET_MAX;
    }
    hutch__list_add(&logs, &log->node);
    return true;
}

void log_close(struct log *log)
{
    if (!log->ring)
        return;
    used_bytes -= log->end - log->start;
    munmap(log->ring, log->capacity);
    hutch__list_remove(&logs, &log->node);
}

size_t log_room(const struct log *log)
{
    if (log->held_from == NEVER)
        return LAG_MAX;
    /* Held bytes cannot be dropped, so the more logs there are, the less each may hold. */
    uint64_t share = LAG_MIN + budget_bytes / 4 / logs.count;
    uint64_t allowed = HUTCH_MIN(share, LAG_MAX);
    uint64_t held_bytes = log->end - log->held_from;
    return held_bytes < allowed ? allowed - held_bytes : 0;
}

static void drop_before(struct log *log, uint64_t offset)
{
    used_bytes -= offset - log->start;
    log->start = offset;
}

static void free_pages(const struct log *log, size_t from, size_t to)
{
    size_t page = (size_t)getpagesize();
    from = (from + page - 1) / page * page;
    to = to / page * page;
    if (from < to)
        madvise(log->ring + from, to - from, MADV_DONTNEED);
}

static uint64_t droppable_bytes(const struct log *log)
{
    uint64_t limit = HUTCH_MIN(log->held_from, log->end);
    return limit > log->start ? limit - log->start : 0;
}

/* Finds the log with the most droppable bytes, and drops the oldest eighth of them. Returns false
 * if no log has any. */
static bool shrink_largest(void)
{
    struct log *largest = NULL;
    LIST_EACH(log, log, &logs) {
        if (droppable_bytes(log) > (largest ? droppable_bytes(largest) : 0))
            largest = log;
    }
    if (!largest)
        return false;
    drop_before(largest, largest->start + (droppable_bytes(largest) + 7) / 8);
    /* The unused part of the ring is given back to the kernel. It may wrap around the end. */
    size_t from = largest->end % largest->capacity;
    size_t to = from + largest->capacity - (largest->end - largest->start);
    free_pages(largest, from, HUTCH_MIN(to, largest->capacity));
    if (to > largest->capacity)
        free_pages(largest, 0, to - largest->capacity);
    return true;
}

ssize_t log_fill(struct log *log, int fd, size_t max_bytes)
{
    size_t position = log->end % log->capacity;
    ssize_t got = read(fd, log->ring + position, HUTCH_MIN(max_bytes, log->capacity - position));
    if (got <= 0)
        return got;
    log->end += (size_t)got;
    used_bytes += (size_t)got;
    if (log->end - log->start > log->capacity)
        drop_before(log, log->end - log->capacity);
    while (used_bytes > budget_bytes && shrink_largest())
        continue;
    return got;
}

uint64_t log_oldest(const struct log *log)
{
    return log->end - HUTCH_MIN(log->end - log->start, log->retained_bytes);
}

const char *log_peek(const struct log *log, uint64_t offset, size_t *length)
{
    size_t position = offset % log->capacity;
    *length = HUTCH_MIN(*length, log->capacity - position);
    return log->ring + position;
}
