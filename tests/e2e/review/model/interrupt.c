#include "e2e/review/model/interrupt.h"

#include <signal.h>
#include <sys/wait.h>

static enum ending call_in_child(review_call *call, const char *id,
                                 const hutch_review_options *options, struct mishap mishap)
{
    pid_t child = fork();
    if (child == 0) {
        hutch_sandbox *sandbox;
        int r = hutch_sandbox_open(&sandbox, id, NULL, NULL, &error);
        fault_arm(KILL, mishap.step, NULL, mishap.can_swap);
        if (r == 0)
            r = call(sandbox, options, &error);
        if (r < 0)
            fprintf(stderr, "%s\n", hutch_error_message(error));
        _exit(r < 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    require(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : status == 0,
            "the call in the child has ended with the status %#x", (unsigned)status);
    return WIFSIGNALED(status) ? KILLED : UNDISTURBED;
}

enum ending call_with_mishap(review_call *call, hutch_sandbox *sandbox,
                             const hutch_review_options *options, struct mishap mishap)
{
    trace("with the fault %d at step %u", mishap.fault, mishap.step);
    if (mishap.fault == KILL)
        return call_in_child(call, hutch_sandbox_id(sandbox), options, mishap);
    hutch_review_options cancellable = *options;
    cancellable.cancel = new_cancel();
    fault_arm(mishap.fault, mishap.step, cancellable.cancel, mishap.can_swap);
    int r = call(sandbox, &cancellable, &error);
    bool has_fired = fault_disarm();
    require(r == 0 || has_fired, "%s", hutch_error_message(error));
    if (r == 0)
        return has_fired ? SUCCEEDED_ANYWAY : UNDISTURBED;
    trace("%s", hutch_error_message(error));
    bool is_unfinished =
        mishap.fault == FULL_DISK && strstr(hutch_error_message(error), "unfinished");
    if (mishap.fault == CANCEL)
        assert_fails(r, HUTCH_ECANCELLED, "cancelled");
    else
        assert_fails(r, r, "No space left on device");
    return is_unfinished ? FAILED_UNFINISHED : FAILED;
}

int diff_without_digest(hutch_sandbox *sandbox, const hutch_review_options *options,
                        hutch_error **err)
{
    return hutch_review_diff(sandbox, options, NULL, err);
}
