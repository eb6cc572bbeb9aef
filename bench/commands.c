/* One table of what `true` costs. Each round visits every row, so all see the same machine. */
#include <sys/socket.h>

#include "measure.h"

enum { ROUNDS = 40, QUICK = 50, SLOW = 3, PAUSE_US = 10000 };

#define FLOOR "posix_spawn, no isolation"
#define TRUE WORDS("/bin/true")

/* The engines, and then the servers that take a line and give one. */
enum { EMBEDDED, DOCKER, PODMAN, KUBERNETES, SERVE, MCP, NODE, TARGETS };

static const char *const engines[] = { "embedded", "docker", "podman", "kubernetes" };
static hutch_sandbox *sandboxes[SERVE];
static int channels[TARGETS];

#define REQUEST(method, params)                                                                    \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":{" params "}}\n"
#define BUBBLEWRAP                                                                                 \
    "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"

static struct row {
    const char *name;
    size_t count; /* in each round */
    int target;
    const char *line;        /* for a server */
    const char *const *argv; /* for a program; with neither, it is a library call */
    const char *against;
    enum goal goal;
    bool pauses;
    double target_ratio;
    double ms[ROUNDS * QUICK];
} rows[] = {
    { FLOOR, QUICK, .argv = TRUE },
    { "hutch library", QUICK, EMBEDDED, .against = FLOOR, TIME_AT_MOST, .target_ratio = 1.2 },
    { "hutch serve", QUICK, SERVE,
      REQUEST("sandbox.exec", "\"sandbox\":1,\"argv\":[\"/bin/true\"]") },
    { "hutch mcp", QUICK, MCP,
      REQUEST("tools/call", "\"name\":\"execute_command\",\"arguments\":{\"command\":\"true\"}"),
      .against = FLOOR, TIME_AT_MOST, .target_ratio = 3 },
    { "hutch for Mastra", QUICK, NODE, "embedded\n", .against = "Mastra LocalSandbox, no isolation",
      SPEED_AT_LEAST, .target_ratio = 2 },
    { "hutch exec", QUICK, .argv = WORDS("hutch", "exec", "embedded", "--", "true"),
      .against = FLOOR, TIME_AT_MOST, .target_ratio = 3 },
    { "hutch exec --argv", QUICK,
      .argv = WORDS("hutch", "exec", "--argv", "embedded", "--", "/bin/true") },
    { "Mastra LocalSandbox, no isolation", QUICK, NODE, "local\n" },
    { "bubblewrap", SLOW, .argv = WORDS(BUBBLEWRAP, "/bin/true") },
    { "hutch library on Docker", QUICK, DOCKER, .against = "docker exec", SPEED_AT_LEAST,
      .target_ratio = 30 },
    { "hutch library on Docker, after a pause", SLOW, DOCKER, .against = "docker exec",
      SPEED_AT_LEAST, .target_ratio = 30, .pauses = true },
    { "hutch for Mastra on Docker", QUICK, NODE, "docker\n", .against = "Mastra DockerSandbox",
      SPEED_AT_LEAST, .target_ratio = 20 },
    { "hutch for Mastra on Docker, after a pause", SLOW, NODE, "docker\n",
      .against = "Mastra DockerSandbox", SPEED_AT_LEAST, .target_ratio = 20, .pauses = true },
    { "Mastra DockerSandbox", SLOW, NODE, "peer\n" },
    { "docker exec", SLOW, .argv = WORDS("docker", "exec", "docker", "/bin/true") },
    { "hutch library on Podman", QUICK, PODMAN, .against = "podman exec", SPEED_AT_LEAST,
      .target_ratio = 30 },
    { "podman exec", SLOW, .argv = WORDS("podman", "exec", "podman", "/bin/true") },
    { "hutch library on Kubernetes", QUICK, KUBERNETES, .against = "kubectl exec", SPEED_AT_LEAST,
      .target_ratio = 30 },
    { "hutch library on Kubernetes, after a pause", SLOW, KUBERNETES, .against = "kubectl exec",
      SPEED_AT_LEAST, .target_ratio = 30, .pauses = true },
    { "kubectl exec", SLOW, .argv = WORDS("kubectl", "exec", "kubernetes-0", "--", "/bin/true") },
};

static void ask(int server, const char *line, const char *expected)
{
    char answer[4096] = "";
    require(write(channels[server], line, strlen(line)) > 0 &&
                read(channels[server], answer, sizeof(answer) - 1) > 0 && strstr(answer, expected),
            line);
}

static double time_once(const struct row *row)
{
    if (row->pauses)
        usleep(PAUSE_US);
    uint64_t began = hutch__now_us();
    if (row->argv)
        reap(spawn(row->argv, -1));
    else if (row->line)
        ask(row->target, row->line, "\"exitCode\":0");
    else
        execute(sandboxes[row->target], TRUE);
    return (double)(hutch__now_us() - began) / 1000;
}

static double figure(const char *name, double share)
{
    struct row *row = rows;
    while (strcmp(row->name, name) != 0)
        row++;
    return percentile(row->ms, ROUNDS * row->count, share);
}

static void print_table(void)
{
    printf("\n| A warm `true` | Median, ms | p99, ms | Times the floor | Target "
           "|\n|---|---|---|---|---|\n");
    for (const struct row *row = rows; row < rows + HUTCH_COUNT(rows); row++) {
        double ms = figure(row->name, 0.5);
        double ratio = row->against ? ms / figure(row->against, 0.5) : 0;
        printf("| %s | %.2f | %.2f | %.2f |", row->name, ms, figure(row->name, 0.99),
               ms / figure(FLOOR, 0.5));
        if (row->against && row->goal == TIME_AT_MOST)
            printf(" At most %g%s", row->target_ratio,
                   ratio > row->target_ratio ? ": **missed**" : "");
        else if (row->against)
            printf(" %g times as fast as %.*s: %.1f%s", row->target_ratio,
                   (int)strcspn(row->against, ","), row->against, 1 / ratio,
                   1 / ratio < row->target_ratio ? ", **missed**" : "");
        puts(" |");
    }
}

static pid_t start_server(int server, const char *const *argv)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    HUTCH_AUTO_CLOSE int theirs = ends[1];
    channels[server] = ends[0];
    return spawn(argv, theirs);
}

void measure_commands(void)
{
    for (int i = 0; i < SERVE; i++) {
        sandboxes[i] = make_sandbox(engines[i], engines[i], i ? "{}" : "{\"image\": \"host\"}");
        execute(sandboxes[i], TRUE);
    }
    pid_t servers[] = { start_server(SERVE, WORDS("hutch", "serve")),
                        start_server(MCP, WORDS("hutch", "mcp", "--id=embedded", "--image=host")),
                        start_server(NODE, WORDS(getenv("NODE_RUNNER"), "mastra.js")) };
    ask(SERVE, REQUEST("sandbox.open", "\"id\":\"embedded\""), "result");
    for (size_t round = 0; round < ROUNDS; round++)
        for (struct row *row = rows; row < rows + HUTCH_COUNT(rows); row++) {
            time_once(row); /* the row before has cooled the caches */
            for (size_t i = 0; i < row->count; i++)
                row->ms[round * row->count + i] = time_once(row);
        }
    print_table();
    for (int i = SERVE; i < TARGETS; i++) {
        shutdown(channels[i], SHUT_WR);
        reap(servers[i - SERVE]);
    }
    for (int i = 0; i < SERVE; i++)
        destroy(sandboxes[i]);
}
