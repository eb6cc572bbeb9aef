/* Measures throughput: many callers at once, and a command with a lot of output. */
#include <pthread.h>

#include "measure.h"

enum { CALLERS = 16, CALLS = 200 };

static hutch_sandbox *warm;

/* With no sandbox, the commands run directly on the host. */
static void *call_repeatedly(void *sandbox)
{
    for (int i = 0; i < CALLS; i++) {
        if (sandbox)
            execute(sandbox, WORDS("/bin/true"));
        else
            reap(spawn(WORDS("/bin/true"), -1));
    }
    return NULL;
}

static uint64_t call_from_threads(hutch_sandbox *sandbox)
{
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        require(pthread_create(&threads[i], NULL, call_repeatedly, sandbox) == 0, "a thread");
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    return hutch__now_us();
}

static uint64_t bare_parallel_calls(void)
{
    return call_from_threads(NULL);
}

static uint64_t library_parallel_calls(void)
{
    return call_from_threads(warm);
}

static uint64_t bare_output(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), GIBIBYTE, 0);
    return hutch__now_us();
}

/* This pipe is as large as those that hutch makes for itself. */
static uint64_t large_pipe_output(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), GIBIBYTE, 1 << 20);
    return hutch__now_us();
}

static uint64_t library_output(void)
{
    execute(warm, WORDS("head", "-c", GIBIBYTE, "/dev/zero"));
    return hutch__now_us();
}

void measure_rates(hutch_sandbox *sandbox)
{
    warm = sandbox;
    print_heading("Rates", "hutch", "bare");
    compare("3200 commands from 16 threads", library_parallel_calls, bare_parallel_calls, 7,
            SPEED_AT_LEAST, 0.75);
    compare("1 GiB of stdout, library", library_output, bare_output, 7, SPEED_AT_LEAST, 0.8);
    compare("The same against a pipe of 1 MiB", library_output, large_pipe_output, 7,
            SPEED_AT_LEAST, 0.8);
    long peak_kib = drain(
        WORDS("hutch", "exec", hutch_sandbox_id(warm), "--", "head", "-c", GIBIBYTE, "/dev/zero"),
        GIBIBYTE, 0);
    print_figure("Peak memory of hutch exec for 1 GiB", "under 16 MiB", peak_kib < 16 << 10,
                 "%.1f MiB", (double)peak_kib / 1024);
}
