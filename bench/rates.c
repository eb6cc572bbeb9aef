/* Many callers, and much output. */
#include <fcntl.h>
#include <pthread.h>

#include "measure.h"

enum { CALLERS = 16, CALLS = 200 };

static hutch_sandbox *warm;
static long client_peak_kib;

static void *call_often(void *sandbox)
{
    for (int i = 0; i < CALLS; i++) {
        if (sandbox)
            execute(sandbox, WORDS("/bin/true"));
        else
            reap(spawn(WORDS("/bin/true"), -1));
    }
    return NULL;
}

static uint64_t crowd(hutch_sandbox *sandbox)
{
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        require(pthread_create(&threads[i], NULL, call_often, sandbox) == 0, "a thread");
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    return hutch__now_us();
}

static uint64_t bare_crowd(void)
{
    return crowd(NULL);
}

static uint64_t library_crowd(void)
{
    return crowd(warm);
}

/* `pipe_bytes` is 0 for the system's default. */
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

static uint64_t bare_flood(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), 0);
    return hutch__now_us();
}

/* As wide as hutch makes its own. */
static uint64_t wide_flood(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"), 1 << 20);
    return hutch__now_us();
}

static uint64_t library_flood(void)
{
    execute(warm, WORDS("head", "-c", GIBIBYTE, "/dev/zero"));
    return hutch__now_us();
}

static uint64_t cli_flood(void)
{
    long peak = drain(
        WORDS("hutch", "exec", hutch_sandbox_id(warm), "--", "head", "-c", GIBIBYTE, "/dev/zero"),
        0);
    client_peak_kib = peak > client_peak_kib ? peak : client_peak_kib;
    return hutch__now_us();
}

void measure_rates(hutch_sandbox *sandbox)
{
    warm = sandbox;
    print_head("Rates", "hutch", "bare");
    compare("3200 commands from 16 threads", library_crowd, bare_crowd, 7, SPEED_AT_LEAST, 0.75);
    compare("1 GiB of stdout, library", library_flood, bare_flood, 7, SPEED_AT_LEAST, 0.8);
    compare("The same against a pipe of 1 MiB", library_flood, wide_flood, 7, SPEED_AT_LEAST, 0.8);
    compare("1 GiB of stdout, CLI into a pipe", cli_flood, bare_flood, 7, SPEED_AT_LEAST, 0.8);
    print_row("Client's peak memory for that",
              hutch__path("%.1f MiB", (double)client_peak_kib / 1024).text, "", "", "under 16 MiB",
              client_peak_kib < 16 << 10);
}
