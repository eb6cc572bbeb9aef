/* Collects and prints what a call on review volumes reports: its changes, and the paths that it has
 * left out. */
#pragma once

#include "base/buf.h"
#include "cli/cli.h"

enum { LEFT_OUT_REASONS = 4, LEFT_OUT_NAMES_MAX = 3 };

/* The paths that were left out for one reason. Only the first few are named. */
struct left_out {
    struct hutch__buf names;
    size_t count;
};

struct change_report {
    const struct invocation *call;
    /* The changes as JSON objects or as table rows. Each of these arrays becomes NULL if memory
     * runs out. */
    json_t *changes;
    json_t *conflicting_paths; /* filled only without --json */
    json_t *left_out_objects;  /* filled only with --json */
    size_t change_count;
    struct left_out left_out[LEFT_OUT_REASONS];
};

#define AUTO_CHANGE_REPORT HUTCH_CLEANUP(change_report_clear) struct change_report

struct change_report change_report_make(const struct invocation *call);
void change_report_clear(struct change_report *report);

/* These are the callbacks of hutch_review_options. Their user data is the report. */
void change_report_add(void *user_data, const hutch_change *change);
void change_report_add_left_out(void *user_data, const char *path, const char *reason);

/* Returns the paths for one of the reasons that hutch.h lists. They are kept only without --json.
 */
const struct left_out *change_report_left_out(const struct change_report *report,
                                              const char *reason);

/* Prints the table of changes on stdout, and then one line about the left-out paths on stderr. */
int change_report_print(struct change_report *report, hutch_error **err);
