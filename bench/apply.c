/* Measures an apply of many new files against the quickest way to put them safely on the same
 * disk. */
#include "measure.h"

enum { ROUNDS = 5 };

static double time_ms(const char *line)
{
    run_quietly(WORDS("sync"));
    uint64_t began = hutch__now_us();
    run_quietly(WORDS("sh", "-ec", line));
    return ms_since(began);
}

/* This line makes 300 directories of 100 files, from 1 to 8 KB. */
#define MAKE_FILES                                                                                 \
    "for d in $(seq 300); do mkdir -p files/$d; for k in 1 2 4 8; do head -c $((25000 * k)) "      \
    "/dev/urandom | split -b ${k}000 - files/$d/$k; done; done"

void measure_apply(void)
{
    double ours[ROUNDS];
    double peer[ROUNDS];
    run_quietly(WORDS("sh", "-ec", "mkdir applied copied; " MAKE_FILES));
    hutch_sandbox *sandbox =
        make_sandbox("embedded", "applying",
                     "{\"network\": \"none\", \"reviewVolumes\": {\"applied\": \"/workspace\"}, "
                     "\"volumes\": {\"./files\": \"/files:ro\"}}");
    for (size_t i = 0; i < ROUNDS; i++) {
        execute(sandbox, WORDS("cp", "-r", "/files", "/workspace"));
        ours[i] = time_ms("hutch apply applying");
        peer[i] = time_ms("cp -r files copied; sync");
        run_quietly(WORDS("sh", "-ec", "diff -r applied copied; rm -r applied/* copied/*"));
        require(hutch_review_discard(sandbox, NULL, &error) == 0, "resetting the review");
        wait_for_deletions();
    }
    destroy_sandbox(sandbox);
    run_quietly(WORDS("rm", "-r", "files"));
    print_heading("Apply", "hutch apply", "cp -r and sync");
    print_ratio("30,000 new files", median(ours, ROUNDS), median(peer, ROUNDS), TIME_AT_MOST, 2);
}
