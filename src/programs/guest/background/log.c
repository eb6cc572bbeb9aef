#include "programs/guest/background/log.h"

#include <sys/mman.h>

#include "programs/guest/core/loop.h"
#include "programs/guest/requests/usage.h"

enum {
    BUDGET_MAX = 512 << 20,
    /* How far a reader may lag, however little is retained. */
    SLACK = 256 << 10,
    LEAST_SLACK = 4 << 10,
    /* A held log must take what is in the pipe when its process ends. */
    PIPE_MAX = 1 << 20,
};

static struct hutch__list logs;
static uint64_t budget_bytes;
static uint64_t used_bytes;

bool log_open(struct log *log, size_t retained_bytes, bool is_held)
{
    size_t capacity = SLACK + (is_held ? PIPE_MAX : 0);
    capacity = retained_bytes > capacity ? retained_bytes : capacity;
    char *ring = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ring == MAP_FAILED)
        return false;
    /* Or each keeper would keep a copy, and a few bytes could cost 2 MiB. */
    madvise(ring, capacity, MADV_DONTFORK);
    madvise(ring, capacity, MADV_NOHUGEPAGE);
    *log = (struct log){ .ring = ring,
                         .capacity = capacity,
                         .retained_bytes = retained_bytes,
                         .held = is_held ? 0 : NEVER };
    if (!logs.count) {
        uint64_t share = usage_memory_limit_bytes() / 4;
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
    uint64_t owed = log->held == NEVER ? 0 : log->end - log->held;
    /* What is owed cannot be dropped, so many logs get less each. */
    uint64_t share = LEAST_SLACK + budget_bytes / 4 / logs.count;
    uint64_t slack = log->held == NEVER ? SLACK : HUTCH_MIN(share, SLACK);
    return owed < slack ? slack - owed : 0;
}

static void drop_before(struct log *log, uint64_t offset)
{
    used_bytes -= offset - log->start;
    log->start = offset;
}

static void give_pages_back(const struct log *log, size_t from, size_t to)
{
    size_t page = (size_t)getpagesize();
    from = (from + page - 1) / page * page;
    to = to / page * page;
    if (from < to)
        madvise(log->ring + from, to - from, MADV_DONTNEED);
}

static uint64_t spare_bytes(const struct log *log)
{
    uint64_t limit = HUTCH_MIN(log->held, log->end);
    return limit > log->start ? limit - log->start : 0;
}

static bool shrink_largest(void)
{
    struct log *largest = NULL;
    LIST_EACH(log, log, &logs) {
        if (spare_bytes(log) > (largest ? spare_bytes(largest) : 0))
            largest = log;
    }
    if (!largest)
        return false;
    drop_before(largest, largest->start + (spare_bytes(largest) + 7) / 8);
    size_t from = largest->end % largest->capacity;
    size_t to = from + largest->capacity - (largest->end - largest->start);
    give_pages_back(largest, from, HUTCH_MIN(to, largest->capacity));
    if (to > largest->capacity)
        give_pages_back(largest, 0, to - largest->capacity);
    return true;
}

ssize_t log_fill(struct log *log, int fd, size_t most)
{
    size_t position = log->end % log->capacity;
    ssize_t got = read(fd, log->ring + position, HUTCH_MIN(most, log->capacity - position));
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
