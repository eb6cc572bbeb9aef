/* Usage: bench PART BARE_RUNTIME...
 * Measures hutch against its peers. run.sh sets the engines up, and calls this for each part. */
#include "measure.h"

int main(int argc, char **argv)
{
    require(argc > 2, "reading the arguments that `make bench` gives");
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[1], "commands") == 0) {
        measure_commands();
        return 0;
    }
    if (strcmp(argv[1], "fence") == 0) {
        measure_fence();
        return 0;
    }
    if (strcmp(argv[1], "apply") == 0) {
        measure_apply();
        return 0;
    }
    hutch_sandbox *warm = make_sandbox("embedded", "warm", "{\"image\": \"host\"}");
    execute(warm, WORDS("true"));
    measure_starts((const char *const *)argv + 2);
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
    return 0;
}
