#include "programs/guest/core/oom_score.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/cleanup.h"

#define SCORE_FILE "/proc/self/oom_score_adj"

/* The files in /proc of a process that is not dumpable belong to root, so any other user has to be
 * dumpable for a moment. On the embedded engine the guest's capabilities still keep commands out
 * then, and on the others it has no right that they lack. */
static int open_score(void)
{
    int fd = open(SCORE_FILE, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    prctl(PR_SET_DUMPABLE, 1);
    fd = open(SCORE_FILE, O_RDWR | O_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    return fd;
}

void oom_score_raise(int score)
{
    HUTCH_AUTO_CLOSE int fd = open_score();
    char current[16] = "";
    if (pread(fd, current, sizeof(current) - 1, 0) > 0 && strtol(current, NULL, 10) < score)
        dprintf(fd, "%d", score);
}
