/* What must not grow with the size of a checkpoint, or of a project under review. */
#include "measure.h"

#define OFFLINE "{\"network\": \"none\""

static uint64_t seeded_start(void)
{
    return start_with("embedded", OFFLINE ", \"seedCheckpointName\": \"large\"}");
}

static uint64_t plain_start(void)
{
    return start_with("embedded", OFFLINE "}");
}

static void measure_checkpoint(void)
{
    hutch_sandbox *source = make_sandbox("embedded", "source", OFFLINE "}");
    execute(source,
            WORDS("sh", "-c", "for i in $(seq 1024); do head -c 1048576 /dev/urandom >$i; done"));
    uint64_t began = hutch__now_ms();
    require(hutch_checkpoint_save(source, "large", NULL, NULL, NULL, &error) == 0, "saving");
    print_row("Saving 1 GiB", hutch__path("%d ms", (int)(hutch__now_ms() - began)).text, "", "",
              "none", true);
    destroy(source);
    compare("Start from a 1 GiB checkpoint", seeded_start, plain_start, 41, TIME_AT_MOST, 1.5);
    require(hutch_checkpoint_remove(NULL, "large", &error) == 0, "removing");
}

static hutch_sandbox *reviewer_of(const char *directories)
{
    const char *fill = "for d in $(seq $0); do mkdir -p project$0/$d; (cd project$0/$d; echo old | "
                       "tee $(seq 100)); done";
    run_quietly(WORDS("sh", "-ec", fill, directories));
    hutch_sandbox *sandbox = make_sandbox(
        "embedded", directories,
        hutch__path(OFFLINE ", \"reviewVolumes\": {\"project%s\": \"/workspace\"}}", directories)
            .text);
    uint64_t began = hutch__now_ms();
    execute(sandbox, WORDS("sh", "-c", "for i in $(seq 10); do echo new >>1/$i; done"));
    print_row(hutch__path("Start with %s00 files in review", directories).text,
              hutch__path("%d ms", (int)(hutch__now_ms() - began)).text, "", "", "none", true);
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
    print_head("Large against small", "large", "small");
    measure_checkpoint();
    hutch_sandbox *const reviewers[] = { reviewer_of("1"), reviewer_of("1000") };
    compare("Diff of 10 edits in those two", diff_large, diff_small, 41, TIME_AT_MOST, 1.5);
    for (size_t i = 0; i < HUTCH_COUNT(reviewers); i++) {
        require(hutch_review_discard(reviewers[i], NULL, &error) == 0, "discarding");
        destroy(reviewers[i]);
    }
}
