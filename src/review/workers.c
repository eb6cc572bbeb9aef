#include "review/workers.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/process/thread.h"

enum { THREADS_MAX = 8, THREAD_STACK_BYTES = 512 << 10 };

struct queue {
    const struct hutch__parallel_work *work;
    atomic_size_t next_item;
    atomic_bool is_over;
};

static void *run_worker(void *argument)
{
    struct queue *queue = argument;
    const struct hutch__parallel_work *work = queue->work;
    for (;;) {
        size_t first = atomic_fetch_add(&queue->next_item, work->items_per_turn);
        if (first >= work->item_count || atomic_load(&queue->is_over))
            return NULL;
        size_t end = HUTCH_MIN(first + work->items_per_turn, work->item_count);
        if (!work->do_items(work->context, first, end))
            atomic_store(&queue->is_over, true);
    }
}

static size_t count_threads(const struct hutch__parallel_work *work)
{
    size_t turns = work->item_count / work->items_per_turn;
    long cpus = turns > 1 ? sysconf(_SC_NPROCESSORS_ONLN) : 1;
    return cpus > 1 ? HUTCH_MIN(HUTCH_MIN((size_t)cpus, turns), THREADS_MAX) : 1;
}

void hutch__work_in_parallel(const struct hutch__parallel_work *work)
{
    struct queue queue = { .work = work };
    pthread_t threads[THREADS_MAX];
    size_t wanted = count_threads(work) - 1;
    size_t count = 0;
    while (count < wanted &&
           hutch__thread_start(&threads[count], THREAD_STACK_BYTES, run_worker, &queue) == 0)
        count++;
    if (work->lead) {
        work->lead(work->context);
        atomic_store(&queue.is_over, true);
    } else {
        run_worker(&queue);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
