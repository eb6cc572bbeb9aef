/* Measures a start from a checkpoint, which must not grow with the checkpoint's size. */
#include "measure.h"

#define OFFLINE "{\"network\": \"none\""

static uint64_t start_from_checkpoint(void)
{
    return time_first_result("embedded", OFFLINE ", \"seedCheckpointName\": \"large\"}");
}

static uint64_t start_from_image(void)
{
    return time_first_result("embedded", OFFLINE "}");
}

void measure_scale(void)
{
    print_heading("Large against small", "large", "small");
    hutch_sandbox *source = make_sandbox("embedded", "source", OFFLINE "}");
    execute(source,
            WORDS("sh", "-c", "for i in $(seq 1024); do head -c 1048576 /dev/urandom >$i; done"));
    uint64_t began = hutch__now_us();
    require(hutch_checkpoint_save(source, "large", NULL, NULL, NULL, &error) == 0, "saving");
    print_figure("Saving 1 GiB", "none", true, "%.0f ms", ms_since(began));
    destroy_sandbox(source);
    compare("Start from a 1 GiB checkpoint", start_from_checkpoint, start_from_image, 41,
            TIME_AT_MOST, 1.5);
    require(hutch_checkpoint_remove(NULL, "large", &error) == 0, "removing");
}
