/* The gateway's worker does the jobs that the front sends it, each connection on a thread. */
#pragma once

/* The process exits when the front has gone. */
int worker_run(void);
