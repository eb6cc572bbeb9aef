/* When memory runs out, the kernel kills the process with the highest score. These values of
 * oom_score_adj put a sandbox's commands first, then the rest of it, and the user's programs last.
 */
#pragma once

enum {
    HUTCH_OOM_SCORE_COMMAND = 1000,
    /* For the main process and the guest, where the guest is not the container's init. */
    HUTCH_OOM_SCORE_CONTAINER = 800,
};
