/* Usage: bench PART BARE_RUNTIME...
 * hutch beside what it is measured against. run.sh sets the engines up. */
#include "measure.h"

int main(int argc, char **argv)
{
    require(argc > 2, "running outside `make bench`");
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[1], "commands") == 0) {
        measure_commands();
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
    destroy(warm);
    for (const char *const *engine = WORDS("docker", "podman"); *engine; engine++) {
        warm = make_sandbox(*engine, "warm", "{}");
        measure_loaded(warm, *engine);
        destroy(warm);
    }
    return 0;
}
