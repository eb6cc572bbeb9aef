/* Keeping a sandbox's processes paused for exactly as long as one program runs. The shim holds the
 * pause, and not the library, because the library's process can be suspended at any moment, which
 * would leave the sandbox paused. */
#pragma once

/* Pauses the sandbox at the other end of `link`, a new connection to its guest, and forks. It
 * returns in the child only. The parent ends the pause when the child exits, and then exits with
 * the child's status or one of the codes in wire/shim.h. Each answer of the guest may take
 * `timeout_ms`. */
void pause_while_child_runs(int link, int timeout_ms);
