/* Measures throughput: many callers at once, and a command with a lot of output. */
#include <fcntl.h>
#include <pthread.h>

#include "measure.h"

enum { CALLERS = 16, CALLS = 200 };

static hutch_sandbox *warm;
static long client_peak_kib;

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

/* Reads a gibibyte from the program, and returns its peak memory in KiB. A `pipe_bytes` of 0 keeps
 * the system's default size of pipe. */
static long drain(const char *const *argv, int pipe_bytes)
{
    static char sink[256 << 10];
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(argv, &output);
    require(!pipe_bytes || fcntl(output, F_SETPIPE_SZ, pipe_bytes) >= 0, "widening a pipe");
    long long total = 0;
    for (ssize_t got; (got = read(output, sink, sizeof(sink))) > 0;)
        total += got;
    require(total == strtoll(GIBIBYTE, NULL, 10), "counting the output");
    return reap(pid);
}

static uint64_t bare_output(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), 0);
    return hutch__now_us();
}

/* This pipe is as large as those that hutch makes for itself. */
static uint64_t large_pipe_output(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), 1 << 20);
    return hutch__now_us();
}

static uint64_t library_output(void)
{
    execute(warm, WORDS("head", "-c", GIBIBYTE, "/dev/zero"));
    return hutch__now_us();
}

static uint64_t cli_output(void)
{
    long peak = drain(
        WORDS("hutch", "exec", hutch_sandbox_id(warm), "--", "head", "-c", GIBIBYTE, "/dev/zero"),
        0);
    if (peak > client_peak_kib)
        client_peak_kib = peak;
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
    compare("1 GiB of stdout, CLI into a pipe", cli_output, bare_output, 7, SPEED_AT_LEAST, 0.8);
    print_figure("Client's peak memory for that", "under 16 MiB", client_peak_kib < 16 << 10,
                 "%.1f MiB", (double)client_peak_kib / 1024);
}
