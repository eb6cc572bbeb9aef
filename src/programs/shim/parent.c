#include "programs/shim/parent.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t expected_parent;

void expect_parent(pid_t pid)
{
    expected_parent = pid;
    die_with_parent();
}

void die_with_parent(void)
{
    if (!expected_parent)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != expected_parent)
        _exit(1);
}
