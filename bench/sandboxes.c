/* Measures a whole embedded sandbox against bubblewrap, and a warm one against no sandbox at all.
 *
 * hutch and its peer take turns. Every clock starts before the first call or the spawn, and each
 * function below says where its clock stops. With BENCH_QUICK set, the run is much shorter, for a
 * slow machine such as an emulator. */
#include <pthread.h>

#include "measure.h"

enum { CALLERS = 8, SANDBOXES_PER_CALLER = 16, COMMANDS_PER_TURN = 50, QUICK_DIVISOR = 4 };

#define OFFLINE "{\"network\": \"none\"}"
#define ECHO "/bin/echo"
#define TRUE "/bin/true"
#define HUTCH_RUN "hutch", "run", "--network=none", "--image", busybox_of("embedded"), "--argv"

static hutch_sandbox *warm;

static size_t scaled(size_t count)
{
    return getenv("BENCH_QUICK") ? (count + QUICK_DIVISOR - 1) / QUICK_DIVISOR : count;
}

/* Runs a program whose work is `echo`. The clock stops when its stdout has ended and it has exited,
 * which is when the caller has the result. */
static uint64_t run_echo(const char *const *argv)
{
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(argv, &output);
    char text[2];
    require(read(output, text, sizeof(text)) == 1, "reading the output of echo");
    require(read(output, text, sizeof(text)) == 0, "reading the end of that output");
    reap(pid);
    return hutch__now_us();
}

/* BENCH_ROOT is the unpacked image that hutch runs too. bubblewrap gets no overlay, cgroup, filter
 * or network, since it has none by default. */
static uint64_t bubblewrap_run(void)
{
    return run_echo(WORDS("bwrap", "--unshare-all", "--ro-bind", getenv("BENCH_ROOT"), "/",
                          "--proc", "/proc", "--dev", "/dev", ECHO));
}

static uint64_t cli_run(void)
{
    return run_echo(WORDS(HUTCH_RUN, "--", ECHO));
}

static uint64_t runc_run(void)
{
    return run_echo(WORDS(HUTCH_RUN, "--runtime=runc", "--", ECHO));
}

/* For these two, the clock stops when the library has returned the output and the exit status. */
static uint64_t offline_start(void)
{
    return time_first_result("embedded", OFFLINE);
}

static uint64_t online_start(void)
{
    return time_first_result("embedded", "{}");
}

static void *use_sandboxes(void *id)
{
    for (size_t i = 0; i < scaled(SANDBOXES_PER_CALLER); i++) {
        hutch_sandbox *sandbox = make_ephemeral_sandbox(id, OFFLINE);
        execute(sandbox, WORDS(ECHO));
        destroy_sandbox(sandbox);
    }
    return NULL;
}

static void *use_bubblewrap(void *id)
{
    (void)id;
    for (size_t i = 0; i < scaled(SANDBOXES_PER_CALLER); i++)
        bubblewrap_run();
    return NULL;
}

/* Each caller gets a sandbox id of its own. The clock stops when all callers have finished, and
 * hutch has also deleted what it deletes in the background. */
static uint64_t run_callers(void *(*caller)(void *id))
{
    pthread_t threads[CALLERS];
    char ids[CALLERS][32];
    for (int i = 0; i < CALLERS; i++) {
        snprintf(ids[i], sizeof(ids[i]), "caller-%d", i);
        require(pthread_create(&threads[i], NULL, caller, ids[i]) == 0, "a thread");
    }
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    wait_for_deletions();
    return hutch__now_us();
}

static uint64_t library_callers(void)
{
    return run_callers(use_sandboxes);
}

static uint64_t bubblewrap_callers(void)
{
    return run_callers(use_bubblewrap);
}

static void measure_whole_sandboxes(void)
{
    /* The first run unpacks the image. */
    cli_run();
    bubblewrap_run();
    print_heading("A whole sandbox", "hutch", "bubblewrap");
    compare("Start to first result, no network", offline_start, bubblewrap_run, scaled(41),
            TIME_AT_MOST, 1);
    compare("A whole hutch run, no network", cli_run, bubblewrap_run, scaled(41), TIME_AT_MOST,
            1.5);
    compare("Start to first result, default network", online_start, bubblewrap_run, scaled(41),
            TIME_AT_MOST, 2);
    struct medians turn = take_turns(library_callers, bubblewrap_callers, scaled(9));
    print_rates("Sandboxes per second, 8 callers", CALLERS * scaled(SANDBOXES_PER_CALLER), turn,
                0.7);
}

static void library_command(void)
{
    execute(warm, WORDS(TRUE));
}

static void cli_command(void)
{
    reap(spawn(WORDS("hutch", "exec", "--argv", "warm", "--", TRUE), -1));
}

static void bare_command(void)
{
    reap(spawn(WORDS(TRUE), -1));
}

/* Returns the median of one turn of a command. Its clock stops at the exit status. */
static double time_commands(void (*command)(void))
{
    double ms[COMMANDS_PER_TURN];
    size_t count = scaled(COMMANDS_PER_TURN);
    command(); /* The previous turn has cooled the caches. */
    for (size_t i = 0; i < count; i++) {
        uint64_t began = hutch__now_us();
        command();
        ms[i] = ms_since(began);
    }
    return median(ms, count);
}

static void measure_warm_commands(void)
{
    double library_ms[31];
    double cli_ms[HUTCH_COUNT(library_ms)];
    double bare_ms[HUTCH_COUNT(library_ms)];
    size_t rounds = scaled(HUTCH_COUNT(library_ms));
    for (size_t i = 0; i < rounds; i++) {
        library_ms[i] = time_commands(library_command);
        bare_ms[i] = time_commands(bare_command);
        cli_ms[i] = time_commands(cli_command);
    }
    double floor_ms = median(bare_ms, rounds);
    print_ratio("A warm command through the library", median(library_ms, rounds), floor_ms,
                TIME_AT_MOST, 1.16);
    print_ratio("hutch exec", median(cli_ms, rounds), floor_ms, TIME_AT_MOST, 2.5);
}

/* This much is read from a pipe of the default size. The clock stops when the writer has exited. */
static const char *output_bytes(void)
{
    return getenv("BENCH_QUICK") ? "67108864" : GIBIBYTE;
}

static uint64_t cli_output(void)
{
    drain(WORDS("hutch", "exec", "--argv", "warm", "--", "head", "-c", output_bytes(), "/dev/zero"),
          output_bytes(), 0);
    return hutch__now_us();
}

static uint64_t bare_output(void)
{
    drain(WORDS("head", "-c", output_bytes(), "/dev/zero"), output_bytes(), 0);
    return hutch__now_us();
}

/* In the `host` image, hutch runs the very same programs as its peer. */
static void measure_warm_sandbox(void)
{
    warm = make_sandbox("embedded", "warm", "{\"image\": \"host\"}");
    library_command();
    print_heading("A warm sandbox", "hutch", "bare");
    measure_warm_commands();
    compare("The command line's stdout into a pipe", cli_output, bare_output, scaled(9),
            SPEED_AT_LEAST, 0.85);
    destroy_sandbox(warm);
}

void measure_sandboxes(void)
{
    require(getenv("BENCH_ROOT"), "finding the image that `make bench` unpacks");
    measure_whole_sandboxes();
    measure_warm_sandbox();
}

void measure_runc(void)
{
    print_heading("The runner", "runc", "native");
    compare("A whole hutch run, no network", runc_run, cli_run, scaled(21), NO_GOAL, 0);
}
