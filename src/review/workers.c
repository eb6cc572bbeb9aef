#include "review/workers.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/process/thread.h"

enum { THREADS_MAX = 8, THREAD_STACK_BYTES = 512 << 10 };

struct queue {
    const struct hutch__parallel_work *job;
    atomic_size_t next_item;
    atomic_bool has_failed;
};

struct worker {
    struct queue *queue;
    unsigned number;
    pthread_t thread;
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    struct queue *queue = worker->queue;
    const struct hutch__parallel_work *job = queue->job;
    for (;;) {
        size_t first = atomic_fetch_add(&queue->next_item, job->items_per_turn);
        if (first >= job->item_count || atomic_load(&queue->has_failed))
            return NULL;
        size_t end = HUTCH_MIN(first + job->items_per_turn, job->item_count);
        if (!job->work(job->context, worker->number, first, end))
            atomic_store(&queue->has_failed, true);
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
    struct worker workers[THREADS_MAX] = { { .queue = &queue } };
    size_t wanted = count_threads(job);
    unsigned count = 1;
    for (; count < wanted; count++) {
        workers[count] = (struct worker){ .queue = &queue, .number = count };
        if (hutch__thread_start(&workers[count].thread, THREAD_STACK_BYTES, run_worker,
                                &workers[count]) != 0)
            break;
    }
    run_worker(&workers[0]);
    for (unsigned i = 1; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}
