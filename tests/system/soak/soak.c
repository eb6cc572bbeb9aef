/* Runs commands from many threads in many sandboxes, while guests and other clients are killed at
 * random. SOAK_SANDBOXES and SOAK_COMMANDS set the size of the run. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "support/sandboxes.h"
#include "system/soak/census.h"

enum { THREADS = 32, SANDBOXES_MAX = 1000, KILL_EVERY_MS = 100, HEAP_SLACK_KIB = 512 };
/* This replaces the shorter timeout of an ordinary test. */
enum { TIMEOUT_SECONDS = 1800 };

enum command_outcome { UNSENT, SUCCEEDED, LOST };

static hutch_sandbox *boxes[SANDBOXES_MAX];
static long box_count;
static long command_count;
static char *outcomes;
static atomic_long next_command;
static atomic_long guests_killed;
static atomic_long clients_killed;

static long size_from(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

static void start_sandboxes_up_to(long count)
{
    for (; box_count < count; box_count++) {
        char id[32];
        hutch_config *config;
        snprintf(id, sizeof(id), "soak%ld", box_count);
        assert_ok(hutch_config_new(&config, &error));
        assert_ok(hutch_config_set(config, "id", id, &error));
        assert_ok(hutch_config_set(config, "image", image("busybox"), &error));
        assert_ok(hutch_sandbox_new(&boxes[box_count], config, NULL, &error));
        hutch_config_free(config);
        start(boxes[box_count]);
    }
}

static bool destroy_share(__attribute__((unused)) void *unused, int index)
{
    bool all_destroyed = true;
    for (long i = index; i < box_count; i += THREADS) {
        if (hutch_sandbox_destroy(boxes[i], 0, NULL, &error) != 0)
            all_destroyed = false;
        hutch_sandbox_free(boxes[i]);
    }
    return all_destroyed;
}

static void destroy_all(void)
{
    assert_int_equal(in_threads(THREADS, destroy_share, NULL), THREADS);
    box_count = 0;
}

/* Each command notes its number in the sandbox, and echoes input of its own length. */
static bool run_command(long number)
{
    static _Thread_local char input[100000];
    char line[128];
    char expected[32];
    uint64_t seed = (uint64_t)number;
    size_t length = next_random(&seed) % (number % 50 ? 200 : sizeof(input));
    for (size_t i = 0; i < length; i++)
        input[i] = (char)(number + (long)i * 7);
    snprintf(line, sizeof(line), "echo %ld >>ran; cat; echo %ld >&2; exit %ld", number, number,
             number % 100);
    snprintf(expected, sizeof(expected), "%ld\n", number);
    hutch_result *result = NULL;
    int code = hutch_sandbox_exec(
        boxes[number % box_count],
        COMMAND(.command = line, .stdin_data = input, .stdin_length = length), &result, &error);
    size_t got = 0;
    const char *output = result ? hutch_result_output(result, HUTCH_STDOUT, &got) : NULL;
    bool is_right = result && got == length && memcmp(output, input, length) == 0 &&
                    strcmp(err(result), expected) == 0 &&
                    hutch_result_exit_code(result) == number % 100;
    hutch_result_free(result);
    outcomes[number] = is_right ? SUCCEEDED : LOST;
    return is_right || code == HUTCH_ELINK_LOST;
}

static void kill_guest(long index)
{
    char path[4096];
    char digits[32] = "";
    snprintf(path, sizeof(path), "%s/embedded/containers/soak%ld/pid", getenv("HUTCH_HOME"), index);
    /* A command that succeeds shows that the guest is running, so the pid in its file is not stale.
     */
    if (hutch_sandbox_exec(boxes[index], COMMAND(.command = "true"), NULL, NULL) < 0)
        return;
    FILE *file = fopen(path, "r");
    pid_t pid = 0;
    if (file && fgets(digits, sizeof(digits), file))
        pid = (pid_t)strtol(digits, NULL, 10);
    if (pid > 1 && kill(pid, SIGKILL) == 0)
        guests_killed++;
    if (file)
        fclose(file);
    usleep(KILL_EVERY_MS * 1000);
}

static void kill_client(long index, uint64_t after_us)
{
    char id[32];
    snprintf(id, sizeof(id), "soak%ld", index);
    pid_t client = fork();
    if (!client) {
        execlp("hutch", "hutch", "exec", id, "--", "exec 2>&-; setsid sleep 607 & sleep 607", NULL);
        _exit(1);
    }
    usleep((useconds_t)after_us);
    if (client > 0 && kill(client, SIGKILL) == 0)
        clients_killed++;
    waitpid(client, NULL, 0);
}

static void kill_until_commands_end(void)
{
    uint64_t seed = 1;
    while (next_command < command_count) {
        kill_guest((long)(next_random(&seed) % (uint64_t)box_count));
        long victim = (long)(next_random(&seed) % (uint64_t)box_count);
        kill_client(victim, next_random(&seed) % (KILL_EVERY_MS * 1000));
    }
}

/* The last thread does the killing, and all the others run commands. */
static bool run_thread(void *with_kills, int index)
{
    if (index == THREADS) {
        if (*(const bool *)with_kills)
            kill_until_commands_end();
        return true;
    }
    bool all_right = true;
    for (long number = next_command++; number < command_count; number = next_command++)
        if (!run_command(number))
            all_right = false;
    return all_right;
}

/* Returns the total time in milliseconds, divided by the number of commands. */
static double run_commands(long count, bool with_kills)
{
    command_count = count;
    next_command = 0;
    outcomes = realloc(outcomes, (size_t)count);
    double began = seconds_now();
    assert_int_equal(in_threads(THREADS + 1, run_thread, &with_kills), THREADS + 1);
    return (seconds_now() - began) * 1000 / (double)count;
}

/* Checks that no command ran twice, and returns how many commands were lost with their guest. */
static long check_each_ran_once(void)
{
    unsigned char *runs = calloc((size_t)command_count, 1);
    for (long i = 0; i < box_count; i++) {
        hutch_result *log;
        const char *line = "while pgrep -fx 'sleep 607' >/dev/null; do sleep 0.1; done; cat ran";
        assert_ok(hutch_sandbox_exec(boxes[i], COMMAND(.command = line, .timeout_ms = 20000), &log,
                                     &error));
        assert_true(hutch_result_success(log));
        for (char *next = (char *)out(log); *next; next++)
            runs[strtol(next, &next, 10)]++;
        hutch_result_free(log);
    }
    long lost = 0;
    for (long i = 0; i < command_count; i++) {
        if (outcomes[i] == SUCCEEDED)
            assert_int_equal(runs[i], 1);
        else
            assert_in_range(runs[i], 0, 1);
        if (outcomes[i] == LOST)
            lost++;
    }
    free(runs);
    free(outcomes);
    outcomes = NULL;
    return lost;
}

TEST(soak_is_right_and_leaves_nothing)
{
    alarm(TIMEOUT_SECONDS);
    start_sandboxes_up_to(1);
    destroy_all();
    struct census before = census_take();
    start_sandboxes_up_to(size_from("SOAK_SANDBOXES", 200));
    struct census running = census_take();
    assert_true(running.processes >= before.processes + 2 * box_count);
    assert_true(running.cgroups >= box_count);
    run_commands(size_from("SOAK_COMMANDS", 100000), true);
    long lost = check_each_ran_once();
    print_message("%ld commands in %ld sandboxes; %ld guests and %ld clients killed; %ld commands "
                  "lost with their guest\n",
                  command_count, box_count, guests_killed, clients_killed, lost);
    assert_true(guests_killed > 0 && clients_killed > 0);
    assert_in_range(lost, 0, guests_killed * THREADS);
    destroy_all();
    struct census after = census_take();
    double deadline = seconds_now() + 20;
    while ((after.processes != before.processes || after.cgroups > 0) && seconds_now() < deadline)
        after = census_take();
    print_message("heap %ld KiB before, %ld KiB after\n", before.heap_kib, after.heap_kib);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_int_equal(after.processes, before.processes);
    assert_int_equal(after.mounts, before.mounts);
    assert_in_range(after.heap_kib, 0, before.heap_kib + HEAP_SLACK_KIB);
    assert_int_equal(after.cgroups, 0);
}

/* The times are only printed, because a loaded machine would exceed any bound on them. */
TEST(soak_cost_by_number_of_sandboxes)
{
    long first_kib = 0;
    for (long count = 20; count <= 200; count *= 10) {
        long heap_kib = heap_in_use_kib();
        start_sandboxes_up_to(count);
        run_commands(count * 20, false);
        double ms = run_commands(10000, false);
        heap_kib = heap_in_use_kib() - heap_kib;
        print_message(
            "%ld sandboxes: %.2f ms a command; each has %ld KiB of our heap and %ld KiB in "
            "its guest\n",
            count, ms, heap_kib / count, census_sandbox_kib() / count);
        long each_kib = (heap_kib + census_sandbox_kib()) / count;
        if (first_kib == 0)
            first_kib = each_kib;
        assert_in_range(each_kib, 1, first_kib * 5 / 4);
        destroy_all();
    }
}
