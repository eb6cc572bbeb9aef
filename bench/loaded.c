/* A warm command while the sandbox is busy. */
#include <pthread.h>

#include "measure.h"

enum { LOADED_ROUNDS = 101 };

static hutch_sandbox *warm;
static struct hutch__path large_file;

static double warm_median_ms(void)
{
    static double ms[LOADED_ROUNDS];
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        uint64_t began = hutch__now_us();
        execute(warm, WORDS("/bin/true"));
        ms[i] = (double)(hutch__now_us() - began) / 1000;
    }
    return percentile(ms, HUTCH_COUNT(ms), 0.5);
}

/* The loads share the warm command's link, which is the hardest case. Each runs until cancelled. */

static void flood(hutch_cancel *cancel, bool is_read)
{
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.argv = WORDS("cat", "/dev/zero");
    hutch_read_options reading = { sizeof(reading),
                                   HUTCH_READ_FOLLOW | (is_read ? 0 : HUTCH_READ_NO_STDOUT),
                                   .cancel = cancel };
    uint64_t id;
    require(hutch_process_spawn(warm, &options, &id, NULL) == 0 &&
                hutch_process_read(warm, id, &reading, NULL, NULL) == HUTCH_ECANCELLED &&
                hutch_process_kill(warm, id, NULL, NULL, NULL, NULL) == 0,
            "the flood");
}

static void *flood_unread(void *cancel)
{
    flood(cancel, false);
    return NULL;
}

static void *flood_read(void *cancel)
{
    flood(cancel, true);
    return NULL;
}

static void *copy(hutch_cancel *cancel, bool inward)
{
    hutch_file_options options = { sizeof(options), .cancel = cancel };
    int r;
    while ((r = inward ? hutch_file_copy_in(warm, large_file.text, "copy", &options, NULL)
                       : hutch_file_copy_out(warm, "large",
                                             hutch__path("%s.copy", large_file.text).text, &options,
                                             NULL)) == 0)
        continue;
    require(r == HUTCH_ECANCELLED, "the copy");
    return NULL;
}

static void *copy_in(void *cancel)
{
    return copy(cancel, true);
}

static void *copy_out(void *cancel)
{
    return copy(cancel, false);
}

static void measure_under(const char *name, void *(*load)(void *cancel))
{
    double ms[2][5];
    for (size_t i = 0; i < HUTCH_COUNT(ms[0]); i++) {
        ms[0][i] = warm_median_ms();
        hutch_cancel *cancel;
        pthread_t thread = 0;
        require(hutch_cancel_new(&cancel, &error) == 0 &&
                    pthread_create(&thread, NULL, load, cancel) == 0,
                name);
        usleep(100000);
        ms[1][i] = warm_median_ms();
        hutch_cancel_trigger(cancel);
        pthread_join(thread, NULL);
        hutch_cancel_free(cancel);
    }
    print_ratio(name, percentile(ms[1], HUTCH_COUNT(ms[1]), 0.5),
                percentile(ms[0], HUTCH_COUNT(ms[0]), 0.5), TIME_AT_MOST, 5);
}

void measure_loaded(hutch_sandbox *sandbox, const char *engine)
{
    warm = sandbox;
    hutch_exec_options idler = HUTCH_EXEC_OPTIONS_INIT;
    idler.argv = WORDS("cat");
    for (int i = 0; i < 500; i++)
        require(hutch_process_spawn(warm, &idler, NULL, &error) == 0, "a spawn");
    large_file = hutch__path("%s/large", getenv("HUTCH_TEST_DIR"));
    run_quietly(WORDS("truncate", "-s", GIBIBYTE, large_file.text));
    execute(warm, WORDS("truncate", "-s", GIBIBYTE, "large"));
    print_head(hutch__path("A command among 500 processes, %s", engine).text, "loaded", "quiet");
    measure_under("One floods, unread", flood_unread);
    measure_under("One floods, and is read", flood_read);
    measure_under("1 GiB is copied in", copy_in);
    measure_under("1 GiB is copied out", copy_out);
}
