/* Makes one review call go wrong at one of its steps. */
#pragma once

#include "e2e/review/model/faults.h"
#include "e2e/review/model/model.h"

typedef int review_call(hutch_sandbox *sandbox, const hutch_review_options *options,
                        hutch_error **err);

struct mishap {
    enum fault fault;
    unsigned step;
    bool can_swap;
};

enum ending {
    UNDISTURBED, /* the call ended before that step */
    SUCCEEDED_ANYWAY,
    FAILED,
    FAILED_UNFINISHED, /* putting back a file that was written in place can need room too */
    KILLED,
};

/* A failure must name the fault as its cause. A call that is to be killed runs in a child process,
 * and so its callbacks tell the caller nothing. */
enum ending call_with_mishap(review_call *call, hutch_sandbox *sandbox,
                             const hutch_review_options *options, struct mishap mishap);
/* This is hutch_review_diff() as a review_call. */
int diff_without_digest(hutch_sandbox *sandbox, const hutch_review_options *options,
                        hutch_error **err);
