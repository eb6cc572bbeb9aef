#include "server/mcp/starter.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "server/pool.h"

enum {
    STEP_BYTES = 512,
    CANCEL_CHECK_MS = 50,
};

static struct {
    hutch_sandbox *sandbox;
    hutch_cancel *cancel;
    atomic_flag has_begun_prefetch;

    /* The mutex guards the remaining members. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_starting;
    hutch_error *failure; /* why the last start failed */
    /* No call has told the model of `failure`. The next one does, since another start might again
     * outlast its call, and then the model would never learn the cause. */
    bool is_failure_untold;
    char step[STEP_BYTES];
    uint64_t step_count;
} starter = { .has_begun_prefetch = ATOMIC_FLAG_INIT,
              .mutex = PTHREAD_MUTEX_INITIALIZER,
              .changed = PTHREAD_COND_INITIALIZER };

int starter_init(hutch_sandbox *sandbox, hutch_error **err)
{
    starter.sandbox = sandbox;
    return hutch_cancel_new(&starter.cancel, err);
}

void starter_cancel(void)
{
    hutch_cancel_trigger(starter.cancel);
}

void starter_clear(void)
{
    hutch_cancel_free(HUTCH_TAKE(starter.cancel));
    hutch__error_clear(&starter.failure);
}

void starter_print_warning(void *unused, const char *message)
{
    (void)unused;
    fprintf(stderr, "hutch: warning: %s\n", message);
}

void starter_record_step(void *unused, const char *step, uint64_t bytes)
{
    (void)unused;
    pthread_mutex_lock(&starter.mutex);
    if (bytes)
        snprintf(starter.step, STEP_BYTES, "%.400s: %.0f MB", step, (double)bytes / 1e6);
    else
        snprintf(starter.step, STEP_BYTES, "%.400s", step);
    starter.step_count++;
    pthread_cond_broadcast(&starter.changed);
    pthread_mutex_unlock(&starter.mutex);
}

/* A failure is only a warning, because the start pulls again, and tells the model if it fails too.
 */
static void prefetch(void *unused)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch_sandbox_prefetch(starter.sandbox, starter.cancel, &error) < 0 &&
        !hutch_cancel_triggered(starter.cancel))
        starter_print_warning(unused, hutch_error_message(error));
}

void starter_prefetch(void)
{
    if (!atomic_flag_test_and_set(&starter.has_begun_prefetch))
        pool_run(prefetch, NULL);
}

static void start(void *unused)
{
    (void)unused;
    hutch_error *error = NULL;
    hutch_sandbox_start(starter.sandbox, NULL, starter.cancel, &error);
    pthread_mutex_lock(&starter.mutex);
    starter.is_starting = false;
    starter.failure = error;
    starter.is_failure_untold = error != NULL;
    starter.step[0] = '\0';
    pthread_cond_broadcast(&starter.changed);
    pthread_mutex_unlock(&starter.mutex);
}

/* The caller of each function from here to starter_wait() holds the mutex. */
static int begin_start(hutch_error **err)
{
    hutch__error_clear(&starter.failure);
    starter.is_starting = pool_run(start, NULL);
    if (!starter.is_starting)
        return hutch__fail(err, HUTCH_ELIMIT, "no thread is left to start the sandbox; call again");
    return 0;
}

static void wait_for_change(void)
{
    uint64_t until_us = hutch__clock_us(CLOCK_REALTIME) + (uint64_t)CANCEL_CHECK_MS * 1000;
    struct timespec until = { .tv_sec = (time_t)(until_us / 1000000),
                              .tv_nsec = (long)(until_us % 1000000) * 1000 };
    pthread_cond_timedwait(&starter.changed, &starter.mutex, &until);
}

/* The mutex is released meanwhile, so that a client that is slow to read does not hold up the pull.
 */
static void pass_on_step(const hutch_tool_options *options)
{
    char step[STEP_BYTES];
    snprintf(step, sizeof(step), "%s", starter.step);
    pthread_mutex_unlock(&starter.mutex);
    if (*step)
        options->on_progress(options->user_data, step);
    pthread_mutex_lock(&starter.mutex);
}

static int fail_as_still_starting(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "the sandbox is still starting (%s), so this call has done nothing; the "
                       "start goes on, so make the same call again",
                       *starter.step ? starter.step : "waiting for its engine");
}

static int wait_with_lock(const hutch_tool_options *options, hutch_error **err)
{
    uint64_t began_ms = hutch__now_ms();
    uint64_t steps_seen = 0;
    if (!starter.is_starting && !starter.is_failure_untold)
        HUTCH_TRY(begin_start(err));
    while (starter.is_starting) {
        HUTCH_TRY(hutch__cancel_check(options->cancel, err));
        if (options->answer_within_ms && hutch__now_ms() - began_ms >= options->answer_within_ms)
            return fail_as_still_starting(err);
        if (steps_seen == starter.step_count) {
            wait_for_change();
        } else {
            steps_seen = starter.step_count;
            pass_on_step(options);
        }
    }
    starter.is_failure_untold = false;
    return starter.failure ? hutch__error_copy(err, starter.failure) : 0;
}

int starter_wait(const hutch_tool_options *options, hutch_error **err)
{
    pthread_mutex_lock(&starter.mutex);
    int r = wait_with_lock(options, err);
    pthread_mutex_unlock(&starter.mutex);
    return r;
}
