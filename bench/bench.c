/* Usage: bench PART
 * Measures hutch against its peers. run.sh sets the engines up, and calls this for each part. */
#include "measure.h"

static void measure_others(void)
{
    hutch_sandbox *warm = make_sandbox("embedded", "warm", "{\"image\": \"host\"}");
    execute(warm, WORDS("true"));
    measure_starts();
    measure_scale();
    measure_idle();
    measure_rates(warm);
    measure_loaded(warm, "embedded");
    destroy_sandbox(warm);
    for (const char *const *engine = WORDS("docker", "podman"); *engine; engine++) {
        warm = make_sandbox(*engine, "warm", "{}");
        measure_loaded(warm, *engine);
        destroy_sandbox(warm);
    }
}

static const struct {
    const char *name;
    void (*measure)(void);
} parts[] = {
    { "sandboxes", measure_sandboxes }, { "runc", measure_runc },
    { "commands", measure_commands },   { "others", measure_others },
    { "fence", measure_fence },         { "apply", measure_apply },
    { "review", measure_review },
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < HUTCH_COUNT(parts); i++) {
        if (argc == 2 && strcmp(argv[1], parts[i].name) == 0) {
            parts[i].measure();
            return 0;
        }
    }
    fputs("bench: name one part. bench/run.sh lists them.\n", stderr);
    return 2;
}
