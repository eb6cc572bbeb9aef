/* Keeping a sandbox's processes paused for exactly as long as one program runs. The shim holds the
 * pause, and not the library, because the library's process can be suspended at any moment. */
#pragma once

/* The shim's exit codes for a pause that failed. They are none that `cp` uses. */
enum {
    HUTCH_PAUSE_EXIT_STOPPED = 80, /* the sandbox has stopped, or is stopping */
    HUTCH_PAUSE_EXIT_BROKEN = 81,  /* one of its processes ran or ended meanwhile */
};

/* Pauses the sandbox at the other end of `link`, a new connection to its guest, and forks. It
 * returns in the child only. The parent ends the pause when the child exits, and then exits with
 * the child's status or one of the codes above. `timeout_ms` is for each answer of the guest. */
void pause_while_child_runs(int link, int timeout_ms);
