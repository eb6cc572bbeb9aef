#include "review/workers.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/process/thread.h"

enum { THREADS_MAX = 8, THREAD_STACK_BYTES = 512 << 10 };

struct queue {
    const struct hutch__parallel_work *job;
    atomic_size_t next_item;
    atomic_bool is_over;
};

static void *run_worker(void *argument)
{
    struct queue *queue = argument;
    const struct hutch__parallel_work *job = queue->job;
    for (;;) {
        size_t first = atomic_fetch_add(&queue->next_item, job->items_per_turn);
        if (first >= job->item_count || atomic_load(&queue->is_over))
            return NULL;
        size_t end = HUTCH_MIN(first + job->items_per_turn, job->item_count);
        if (!job->work(job->context, first, end))
            atomic_store(&queue->is_over, true);
    }
}

static size_t count_threads(const struct hutch__parallel_work *job)
{
    size_t turns = job->item_count / job->items_per_turn;
    long cpus = turns > 1 ? sysconf(_SC_NPROCESSORS_ONLN) : 1;
    return cpus > 1 ? HUTCH_MIN(HUTCH_MIN((size_t)cpus, turns), THREADS_MAX) : 1;
}

void hutch__work_in_parallel(const struct hutch__parallel_work *job)
{
    struct queue queue = { .job = job };
    pthread_t threads[THREADS_MAX];
    size_t wanted = count_threads(job) - 1;
    size_t count = 0;
    while (count < wanted &&
           hutch__thread_start(&threads[count], THREAD_STACK_BYTES, run_worker, &queue) == 0)
        count++;
    if (job->lead) {
        job->lead(job->context);
        atomic_store(&queue.is_over, true);
    } else {
        run_worker(&queue);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
