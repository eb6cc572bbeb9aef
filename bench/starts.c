/* From nothing to a first result, with the image cached. */
#include "measure.h"

static const char *const *bare_runtime;
static const char *engine;

static uint64_t bare_start(void)
{
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(bare_runtime, &output);
    char byte;
    require(read(output, &byte, 1) == 1, "the bare runtime");
    uint64_t end = hutch__now_us();
    reap(pid);
    return end;
}

uint64_t start_with(const char *chosen, const char *json)
{
    hutch_sandbox *sandbox = make_sandbox(chosen, "cold", json);
    execute(sandbox, WORDS("echo"));
    uint64_t end = hutch__now_us();
    destroy(sandbox);
    return end;
}

static uint64_t library_start(void)
{
    return start_with(engine, "{}");
}

static uint64_t offline_start(void)
{
    return start_with("embedded", "{\"network\": \"none\"}");
}

static uint64_t embedded_start(void)
{
    return start_with("embedded", "{}");
}

static uint64_t engine_start(void)
{
    run_quietly(WORDS(engine, "run", "--detach", "--init", "--name=bare", busybox_of(engine),
                      "sleep", "infinity"));
    run_quietly(WORDS(engine, "exec", "bare", "echo"));
    uint64_t end = hutch__now_us();
    run_quietly(WORDS(engine, "rm", "--force", "bare"));
    return end;
}

static void time_stops(void)
{
    double ms[7];
    hutch_sandbox *sandbox = make_sandbox(engine, "stopped", "{}");
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        execute(sandbox, WORDS("true"));
        uint64_t began = hutch__now_us();
        run_quietly(WORDS("hutch", "stop", "stopped"));
        ms[i] = (double)(hutch__now_us() - began) / 1000;
    }
    destroy(sandbox);
    double typical = percentile(ms, HUTCH_COUNT(ms), 0.5);
    print_row("hutch stop ID", hutch__path("%.0f ms", typical).text, "", "", "under 1 s",
              typical < 1000);
}

void measure_starts(const char *const *runtime)
{
    bare_runtime = runtime;
    print_head("Start to first result", "hutch", "runtime");
    compare("Embedded, no network", offline_start, bare_start, 41, TIME_AT_MOST, 1.3);
    for (const char *const *each = WORDS("docker", "podman"); (engine = *each); each++) {
        print_head("Start to first result", "hutch", engine);
        compare("On that engine", library_start, engine_start, 15, TIME_AT_MOST, 1.2);
        compare("Embedded, with its network", embedded_start, engine_start, 15, SPEED_AT_LEAST, 5);
        time_stops();
    }
}
