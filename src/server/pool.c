#include "server/pool.h"

#include <pthread.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "base/thread.h"

enum {
    IDLE_MAX = 16,
    /* For the library's paths, and for jansson's recursion at its greatest depth. */
    STACK_BYTES = 2 << 20,
};

struct worker {
    struct hutch__node node;
    pthread_cond_t wake;
    void (*work)(void *argument);
    void *argument;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_gone = PTHREAD_COND_INITIALIZER;
static struct hutch__list idle;
static size_t worker_count;
static bool finishing;

static void *work_on(void *argument)
{
    struct worker *worker = argument;
    for (bool has_work = true; has_work;) {
        worker->work(worker->argument);
        pthread_mutex_lock(&mutex);
        worker->work = NULL;
        if (idle.count < IDLE_MAX && !finishing) {
            hutch__list_add(&idle, &worker->node);
            while (!worker->work && !finishing)
                pthread_cond_wait(&worker->wake, &mutex);
        }
        has_work = worker->work;
        if (!has_work) {
            pthread_cond_destroy(&worker->wake);
            free(worker);
            worker_count--;
            pthread_cond_signal(&all_gone);
        }
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static bool start(void (*work)(void *argument), void *argument)
{
    struct worker *worker = malloc(sizeof(*worker));
    if (!worker)
        return false;
    *worker =
        (struct worker){ .wake = PTHREAD_COND_INITIALIZER, .work = work, .argument = argument };
    pthread_t thread;
    bool started = hutch__thread_start(&thread, STACK_BYTES, work_on, worker) == 0;
    if (started)
        pthread_detach(thread);
    else
        free(worker);
    worker_count += started;
    return started;
}

bool pool_run(void (*work)(void *argument), void *argument)
{
    pthread_mutex_lock(&mutex);
    struct worker *worker = (struct worker *)idle.first;
    bool running = worker || (!finishing && start(work, argument));
    if (worker) {
        hutch__list_remove(&idle, &worker->node);
        worker->work = work;
        worker->argument = argument;
        pthread_cond_signal(&worker->wake);
    }
    pthread_mutex_unlock(&mutex);
    return running;
}

void pool_finish(void)
{
    pthread_mutex_lock(&mutex);
    finishing = true;
    LIST_EACH(worker, worker, &idle)
        pthread_cond_signal(&worker->wake);
    idle = (struct hutch__list){ 0 };
    while (worker_count)
        pthread_cond_wait(&all_gone, &mutex);
    finishing = false;
    pthread_mutex_unlock(&mutex);
}
