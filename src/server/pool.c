#include "server/pool.h"

#include <pthread.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "base/process/thread.h"

enum {
    IDLE_WORKERS_MAX = 16,
    /* The stack must hold the library's path buffers, and jansson's deepest recursion. */
    STACK_BYTES = 2 << 20,
};

struct worker {
    struct hutch__node node;
    pthread_cond_t wake;
    void (*work)(void *argument);
    void *argument;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t worker_exited = PTHREAD_COND_INITIALIZER;
static struct hutch__list idle_workers;
static size_t worker_count;
static bool finishing;

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    for (bool has_work = true; has_work;) {
        worker->work(worker->argument);
        pthread_mutex_lock(&mutex);
        worker->work = NULL;
        if (idle_workers.count < IDLE_WORKERS_MAX && !finishing) {
            hutch__list_add(&idle_workers, &worker->node);
            while (!worker->work && !finishing)
                pthread_cond_wait(&worker->wake, &mutex);
        }
        has_work = worker->work != NULL;
        if (!has_work) {
            pthread_cond_destroy(&worker->wake);
            free(worker);
            worker_count--;
            pthread_cond_signal(&worker_exited);
        }
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static bool start_worker(void (*work)(void *argument), void *argument)
{
    struct worker *worker = malloc(sizeof(*worker));
    if (!worker)
        return false;
    *worker =
        (struct worker){ .wake = PTHREAD_COND_INITIALIZER, .work = work, .argument = argument };
    pthread_t thread;
    if (hutch__thread_start(&thread, STACK_BYTES, run_worker, worker) != 0) {
        free(worker);
        return false;
    }
    pthread_detach(thread);
    worker_count++;
    return true;
}

bool pool_run(void (*work)(void *argument), void *argument)
{
    bool is_running = false;
    pthread_mutex_lock(&mutex);
    struct worker *worker = (struct worker *)idle_workers.first;
    if (worker) {
        hutch__list_remove(&idle_workers, &worker->node);
        worker->work = work;
        worker->argument = argument;
        pthread_cond_signal(&worker->wake);
        is_running = true;
    } else if (!finishing) {
        is_running = start_worker(work, argument);
    }
    pthread_mutex_unlock(&mutex);
    return is_running;
}

void pool_finish(void)
{
    pthread_mutex_lock(&mutex);
    finishing = true;
    LIST_EACH(worker, worker, &idle_workers)
        pthread_cond_signal(&worker->wake);
    idle_workers = (struct hutch__list){ 0 };
    while (worker_count)
        pthread_cond_wait(&worker_exited, &mutex);
    finishing = false;
    pthread_mutex_unlock(&mutex);
}
