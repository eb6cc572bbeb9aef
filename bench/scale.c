/* Measures the times that must not grow with the size of a checkpoint, or of a project under
 * review. */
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

static void measure_checkpoint(void)
{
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

/* Starts a sandbox that reviews so many directories of 100 files, and edits ten of the files. The
 * number is also the id of the sandbox. */
static hutch_sandbox *start_review(const char *directories)
{
    const char *fill = "for d in $(seq $0); do mkdir -p project$0/$d; (cd project$0/$d; echo old | "
                       "tee $(seq 100)); done";
    run_quietly(WORDS("sh", "-ec", fill, directories));
    char options[128];
    snprintf(options, sizeof(options),
             OFFLINE ", \"reviewVolumes\": {\"project%s\": \"/workspace\"}}", directories);
    hutch_sandbox *sandbox = make_sandbox("embedded", directories, options);
    uint64_t began = hutch__now_us();
    execute(sandbox, WORDS("sh", "-c", "for i in $(seq 10); do echo new >>1/$i; done"));
    char name[64];
    snprintf(name, sizeof(name), "Start with %s00 files in review", directories);
    print_figure(name, "none", true, "%.0f ms", ms_since(began));
    return sandbox;
}

static uint64_t diff_large(void)
{
    run_quietly(WORDS("sh", "-c", "hutch diff 1000 2>&-"));
    return hutch__now_us();
}

static uint64_t diff_small(void)
{
    run_quietly(WORDS("sh", "-c", "hutch diff 1 2>&-"));
    return hutch__now_us();
}

void measure_scale(void)
{
    print_heading("Large against small", "large", "small");
    measure_checkpoint();
    hutch_sandbox *const reviewers[] = { start_review("1"), start_review("1000") };
    compare("Diff of 10 edits in those two", diff_large, diff_small, 41, TIME_AT_MOST, 1.5);
    for (size_t i = 0; i < HUTCH_COUNT(reviewers); i++) {
        require(hutch_review_discard(reviewers[i], NULL, &error) == 0, "discarding");
        destroy_sandbox(reviewers[i]);
    }
}
