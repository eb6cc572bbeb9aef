/* hutch-proxy: the only way out of a sandbox with `allowHosts`. It runs on the host, decides from
 * its own arguments alone what to allow, and exits when its link to the guest ends. Only the
 * library runs it, from its own copy, so these command lines may change between versions.
 *
 *   hutch-proxy detach FD_COUNT PROGRAM ARG...   run a program that outlives its caller
 *   hutch-proxy serve WINDOW LOG RULE...         serve the sandbox's connections
 *
 * `serve` reads the link from descriptor 3 and writes it to 4. WINDOW is the size of the link
 * window, LOG is the file that records refusals, and each RULE is a value of `allowHosts`. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "link/connection.h"
#include "programs/proxy/serve.h"

enum {
    LINK_READ_FD = 3,
    LINK_WRITE_FD,
    CONNECTIONS_MAX = 256,
    RETRY_PAUSE_US = 20000,
    LEAKED_FDS_MAX = 1 << 16,
};

static struct settings settings;
static atomic_int connection_count;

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
        for (int fd = 3 + kept_fd_count; fd < LEAKED_FDS_MAX; fd++)
            close(fd);
        execv(argv[0], argv);
        _exit(1);
    }
    /* The child closes its end of the pipe only after it has left our process group, so this read
     * waits for that. If we exited sooner, our caller would kill the child with that group. */
    char byte;
    close(started[1]);
    return child > 0 && read(started[0], &byte, 1) == 0 ? 0 : 1;
}

static void *run_connection(void *client)
{
    serve_connection(client, &settings);
    hutch_connection_free(client);
    connection_count--;
    return NULL;
}

/* Takes ownership of `client`. */
static bool start_connection_thread(hutch_connection *client)
{
    pthread_t thread;
    connection_count++;
    if (pthread_create(&thread, NULL, run_connection, client) != 0) {
        connection_count--;
        hutch_connection_free(client);
        return false;
    }
    pthread_detach(thread);
    return true;
}

static int serve(uint32_t window)
{
    signal(SIGPIPE, SIG_IGN);
    struct hutch__link *link;
    struct hutch__transport transport = {
        .relay = { .in = LINK_WRITE_FD, .out = LINK_READ_FD, .errors = -1 }, .window = window
    };
    if (chdir("/") < 0 ||
        hutch__link_open(&link, &transport, HUTCH_DURATION_MAX_MS, NULL, NULL) < 0)
        return 1;
    for (;;) {
        hutch_connection *client = NULL;
        bool has_client = connection_count < CONNECTIONS_MAX &&
                          hutch__connection_accept(&client, link, NULL) == 0;
        if (!hutch__link_is_alive(link))
            _exit(0);
        if (!has_client || !start_connection_thread(client))
            usleep(RETRY_PAUSE_US);
    }
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "detach") == 0)
        return detach((int)strtol(argv[2], NULL, 10), argv + 3);
    if (argc > 3 && strcmp(argv[1], "serve") == 0) {
        settings = (struct settings){ .log = argv[3], .rules = argv + 4 };
        return serve((uint32_t)strtoul(argv[2], NULL, 10));
    }
    fputs("hutch starts this program; it is not for direct use\n", stderr);
    return 1;
}
