#include "programs/guest/search/batches.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "archive/locks.h"
#include "programs/guest/search/scan.h"

enum {
    BATCH_FILES = 32,
    RING_SIZE = 128,
    /* Threads count against the sandbox's limit on processes. This includes the walk's thread. */
    THREADS_MAX = 8,
};

struct batch {
    struct hutch__buf paths; /* A NUL follows each path. */
    size_t path_count;
    struct findings findings;
    bool is_done;
};

/* Batches are numbered from 0, and batch N lies at N % RING_SIZE. At all times,
 * reported <= claimed <= submitted. The batch with the number `submitted` is being filled. */
static struct {
    struct report *report;
    struct scanner own_scanner;
    struct batch ring[RING_SIZE];
    int threads_to_start;

    /* The mutex guards the fields below, each batch's `is_done`, and the report. */
    pthread_mutex_t mutex;
    pthread_cond_t batch_submitted;
    pthread_cond_t batch_done;
    bool has_ended; /* The report is full, or has failed. */
    size_t reported;
    size_t claimed;
    size_t submitted;
    /* These are the sums over all the batches that are done. */
    uint64_t result_count;
    uint64_t result_bytes;
} queue = { .mutex = PTHREAD_MUTEX_INITIALIZER,
            .batch_submitted = PTHREAD_COND_INITIALIZER,
            .batch_done = PTHREAD_COND_INITIALIZER };

static struct batch *batch_at(size_t number)
{
    return &queue.ring[number % RING_SIZE];
}

static void search_batch(struct scanner *scanner, struct batch *batch)
{
    struct findings *findings = &batch->findings;
    const char *path = batch->paths.data;
    for (size_t i = 0; i < batch->path_count; i++, path += strlen(path) + 1) {
        if (findings_exceed_limits(scanner->query, findings->result_count, findings->frames.length))
            return;
        HUTCH_AUTO_CLOSE int fd = hutch__open_after_lease(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW);
        if (fd >= 0)
            scan_file(scanner, fd, path, findings);
        else if (errno != ENOENT)
            findings->counts.unreadable_entries++;
    }
}

/* The caller holds the mutex. Any thread reports, so that results do not wait for one that is busy
 * with a slow file. */
static void report_done_batches(void)
{
    while (!queue.has_ended && batch_at(queue.reported)->is_done) {
        struct batch *batch = batch_at(queue.reported++);
        queue.has_ended = !report_add(queue.report, &batch->findings);
        hutch__buf_consume(&batch->paths, batch->paths.length);
        batch->path_count = 0;
        batch->is_done = false;
    }
}

/* Searches the oldest batch that nobody has claimed, and returns whether there was one. The caller
 * holds the mutex, which is released meanwhile. */
static bool search_next_batch(struct scanner *scanner)
{
    /* Batches are claimed in order. So once those that are done fill the report, no batch that is
     * still unclaimed can get into it. */
    if (queue.has_ended || queue.claimed == queue.submitted ||
        findings_exceed_limits(scanner->query, queue.result_count, queue.result_bytes))
        return false;
    struct batch *batch = batch_at(queue.claimed++);
    pthread_mutex_unlock(&queue.mutex);
    search_batch(scanner, batch);
    pthread_mutex_lock(&queue.mutex);
    batch->is_done = true;
    queue.result_count += batch->findings.result_count;
    queue.result_bytes += batch->findings.frames.length;
    report_done_batches();
    pthread_cond_signal(&queue.batch_done);
    return true;
}

static void *run_thread(void *query)
{
    struct scanner scanner = { .query = query };
    pthread_mutex_lock(&queue.mutex);
    for (;;)
        if (!search_next_batch(&scanner))
            pthread_cond_wait(&queue.batch_submitted, &queue.mutex);
    return NULL;
}

/* If no thread can be started, the walk's thread searches all the batches itself. */
static void start_another_thread(void)
{
    if (queue.threads_to_start <= 0)
        return;
    queue.threads_to_start--;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, (void *)queue.report->query) != 0)
        queue.threads_to_start = 0;
}

/* Submits the current batch, and helps or waits until at most `pending_max` are not reported. It
 * returns false if the search should end. */
static bool submit_batch(size_t pending_max)
{
    pthread_mutex_lock(&queue.mutex);
    queue.submitted++;
    pthread_cond_signal(&queue.batch_submitted);
    while (!queue.has_ended && queue.submitted - queue.reported > pending_max)
        if (!search_next_batch(&queue.own_scanner))
            pthread_cond_wait(&queue.batch_done, &queue.mutex);
    bool goes_on = !queue.has_ended;
    pthread_mutex_unlock(&queue.mutex);
    return goes_on;
}

void batches_init(struct report *report)
{
    queue.report = report;
    queue.own_scanner.query = report->query;
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
        queue.threads_to_start = HUTCH_MIN(CPU_COUNT(&cpus), THREADS_MAX) - 1;
}

struct findings *batches_current(void)
{
    return &batch_at(queue.submitted)->findings;
}

bool batches_add_file(const char *path)
{
    struct batch *batch = batch_at(queue.submitted);
    hutch__buf_append(&batch->paths, path, strlen(path) + 1);
    if (batch->paths.failed) {
        /* The report fails when it gets to this batch. */
        batch->findings.frames.failed = true;
        return submit_batch(0);
    }
    if (++batch->path_count < BATCH_FILES)
        return true;
    start_another_thread();
    return submit_batch(RING_SIZE - 1);
}

bool batches_report_listed(void)
{
    return report_add(queue.report, batches_current());
}

void batches_finish(void)
{
    submit_batch(0);
}
