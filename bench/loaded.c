/* Measures a warm command while the sandbox is busy. */
#include <pthread.h>

#include "measure.h"

enum { COMMANDS_PER_TURN = 101, TURNS = 5 };

static hutch_sandbox *warm;
static struct hutch__path large_file;

static double warm_median_ms(void)
{
    static double ms[COMMANDS_PER_TURN];
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        uint64_t began = hutch__now_us();
        execute(warm, WORDS("/bin/true"));
        ms[i] = ms_since(began);
    }
    return median(ms, HUTCH_COUNT(ms));
}

/* The loads share the warm command's link, which is the hardest case. Each runs until cancelled. */

static void flood(hutch_cancel *cancel, uint64_t read_flags)
{
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.argv = WORDS("cat", "/dev/zero");
    hutch_read_options reading = { .size = sizeof(reading), .flags = read_flags, .cancel = cancel };
    uint64_t id;
    require(hutch_process_spawn(warm, &options, &id, NULL) == 0 &&
                hutch_process_read(warm, id, &reading, NULL, NULL) == HUTCH_ECANCELLED &&
                hutch_process_kill(warm, id, NULL, NULL, NULL, NULL) == 0,
            "the flood");
}

static void *flood_unread(void *cancel)
{
    flood(cancel, HUTCH_READ_FOLLOW | HUTCH_READ_NO_STDOUT);
    return NULL;
}

static void *flood_read(void *cancel)
{
    flood(cancel, HUTCH_READ_FOLLOW);
    return NULL;
}

static void *copy_in(void *cancel)
{
    hutch_file_options options = { .size = sizeof(options), .cancel = cancel };
    int r = 0;
    while (r == 0)
        r = hutch_file_copy_in(warm, large_file.text, "copy", &options, NULL);
    require(r == HUTCH_ECANCELLED, "copying in");
    return NULL;
}

static void *copy_out(void *cancel)
{
    hutch_file_options options = { .size = sizeof(options), .cancel = cancel };
    struct hutch__path destination = hutch__path("%s.copy", large_file.text);
    int r = 0;
    while (r == 0)
        r = hutch_file_copy_out(warm, "large", destination.text, &options, NULL);
    require(r == HUTCH_ECANCELLED, "copying out");
    return NULL;
}

static void measure_under(const char *name, void *(*load)(void *cancel))
{
    double quiet_ms[TURNS];
    double loaded_ms[TURNS];
    for (size_t i = 0; i < TURNS; i++) {
        quiet_ms[i] = warm_median_ms();
        hutch_cancel *cancel;
        pthread_t thread = 0;
        require(hutch_cancel_new(&cancel, &error) == 0 &&
                    pthread_create(&thread, NULL, load, cancel) == 0,
                name);
        usleep(100000);
        loaded_ms[i] = warm_median_ms();
        hutch_cancel_trigger(cancel);
        pthread_join(thread, NULL);
        hutch_cancel_free(cancel);
    }
    print_ratio(name, median(loaded_ms, TURNS), median(quiet_ms, TURNS), TIME_AT_MOST, 5);
}

void measure_loaded(hutch_sandbox *sandbox, const char *engine)
{
    warm = sandbox;
    hutch_exec_options idle_process = HUTCH_EXEC_OPTIONS_INIT;
    idle_process.argv = WORDS("cat");
    for (int i = 0; i < 500; i++)
        require(hutch_process_spawn(warm, &idle_process, NULL, &error) == 0, "a spawn");
    large_file = hutch__path("%s/large", getenv("HUTCH_TEST_DIR"));
    run_quietly(WORDS("truncate", "-s", GIBIBYTE, large_file.text));
    execute(warm, WORDS("truncate", "-s", GIBIBYTE, "large"));
    char title[64];
    snprintf(title, sizeof(title), "A command among 500 processes, %s", engine);
    print_heading(title, "loaded", "quiet");
    measure_under("One floods, unread", flood_unread);
    measure_under("One floods, and is read", flood_read);
    measure_under("1 GiB is copied in", copy_in);
    measure_under("1 GiB is copied out", copy_out);
}
