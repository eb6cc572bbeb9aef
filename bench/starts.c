/* Measures the time from nothing to a first result, with the image already cached. */
#include "measure.h"

static const char *current_engine;

uint64_t time_first_result(const char *engine, const char *json)
{
    hutch_sandbox *sandbox = make_sandbox(engine, "cold", json);
    execute(sandbox, WORDS("/bin/echo"));
    uint64_t end = hutch__now_us();
    destroy_sandbox(sandbox);
    return end;
}

static uint64_t library_start(void)
{
    return time_first_result(current_engine, "{}");
}

static uint64_t embedded_start(void)
{
    return time_first_result("embedded", "{}");
}

static uint64_t unfenced_start(void)
{
    return time_first_result(current_engine, "{\"allowPrivate\": [\"all\"]}");
}

static uint64_t engine_start(void)
{
    run_quietly(WORDS(current_engine, "run", "--detach", "--init", "--name=bare",
                      busybox_of(current_engine), "sleep", "infinity"));
    run_quietly(WORDS(current_engine, "exec", "bare", "echo"));
    uint64_t end = hutch__now_us();
    run_quietly(WORDS(current_engine, "rm", "--force", "bare"));
    return end;
}

static void time_stops(void)
{
    double ms[7];
    hutch_sandbox *sandbox = make_sandbox(current_engine, "stopped", "{}");
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        execute(sandbox, WORDS("true"));
        uint64_t began = hutch__now_us();
        run_quietly(WORDS("hutch", "stop", "stopped"));
        ms[i] = ms_since(began);
    }
    destroy_sandbox(sandbox);
    double median_ms = median(ms, HUTCH_COUNT(ms));
    print_figure("hutch stop ID", "under 1 s", median_ms < 1000, "%.0f ms", median_ms);
}

void measure_starts(void)
{
    for (const char *const *each = WORDS("docker", "podman"); *each; each++) {
        current_engine = *each;
        print_heading("Start to first result", "hutch", current_engine);
        compare("On that engine", library_start, engine_start, 15, TIME_AT_MOST, 1.2);
        compare("Embedded, with its network", embedded_start, engine_start, 15, SPEED_AT_LEAST, 5);
        time_stops();
    }
}

/* The embedded engine's target is a difference, which is so small that each pair of turns has to be
 * compared by itself. */
static void measure_embedded_fence(void)
{
    double added_ms[101];
    current_engine = "embedded";
    for (size_t i = 0; i < HUTCH_COUNT(added_ms); i++) {
        struct medians pair = take_turns(library_start, unfenced_start, 1);
        added_ms[i] = pair.our_ms - pair.peer_ms;
    }
    double median_ms = median(added_ms, HUTCH_COUNT(added_ms));
    print_figure("Embedded: what the fence adds", "at most 1 ms", median_ms <= 1, "%.2f ms",
                 median_ms);
}

void measure_fence(void)
{
    print_heading("Start to first result", "fenced", "unfenced");
    measure_embedded_fence();
    for (const char *const *each = WORDS("docker", "podman"); *each; each++) {
        current_engine = *each;
        compare(current_engine, library_start, unfenced_start, 15, TIME_AT_MOST, 1.2);
    }
}
