/* hutch-gateway runs on the host, and serves `allowHosts` and `secrets` for one sandbox.
 * wire/gateway.h describes its command lines.
 *
 * It is two processes. The front (front/) holds the link to the guest, the policy and the values of
 * the secrets, and parses nothing that a program in the sandbox or a server has sent. It passes
 * each connection to the worker (worker/), which it replaces if that dies. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

#include "base/cleanup.h"
#include "base/fd.h"
#include "programs/gateway/front/front.h"
#include "programs/gateway/secrets/trust_files.h"
#include "programs/gateway/worker/worker.h"

enum { LEAKED_FDS_MAX = 1 << 16, WANTED_FDS = 4096 };

/* The loop adds milliseconds to a sandbox's start, so it is only for macOS and for kernels before
 * 5.9, which lack close_range(). */
static void close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (int fd = first; fd < LEAKED_FDS_MAX; fd++)
        close(fd);
}

/* Runs `argv` in a session of its own, and does not wait for it. The program inherits
 * `kept_fd_count` descriptors, starting at 3, and any later ones are closed. */
static int detach(int kept_fd_count, char **argv)
{
    int started[2];
    if (hutch__pipe(started) < 0)
        return 1;
    pid_t child = fork();
    if (child == 0) {
        setsid();
        close_from(3 + kept_fd_count);
        execv(argv[0], argv);
        _exit(1);
    }
    /* The child closes its end of the pipe only after it has left our process group, so this read
     * waits for that. If we exited sooner, our caller would kill the child with that group. */
    char byte;
    close(started[1]);
    return child > 0 && read(started[0], &byte, 1) == 0 ? 0 : 1;
}

static bool set_up_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    /* A core dump would put the secrets on the disk. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
#ifdef __linux__
    prctl(PR_SET_DUMPABLE, 0);
#endif
    hutch__raise_open_file_limit(WANTED_FDS);
    /* Whoever launched this process waits until its output has ended. */
    HUTCH_AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0 && chdir("/") == 0;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "detach") == 0)
        return detach((int)strtol(argv[2], NULL, 10), argv + 3);
    if (argc > 3 && strcmp(argv[1], "trust") == 0)
        return trust_files_write(argv[2], argv[3], argv[4]);
    if (argc > 2 && strcmp(argv[1], "serve") == 0 && set_up_process())
        return front_run(argv[0], (uint32_t)strtoul(argv[2], NULL, 10));
    if (argc > 1 && strcmp(argv[1], "work") == 0 && set_up_process())
        return worker_run();
    fputs("hutch starts this program; it is not for direct use\n", stderr);
    return 1;
}
