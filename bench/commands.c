/* Measures what `true` costs through the servers, Mastra and the other engines. Each round visits
 * every row of the table, so that all rows see the same state of the machine. */
#include <sys/socket.h>

#include "measure.h"

/* A round has QUICK samples of a quick row, and SLOW samples of a slow one. */
enum { ROUNDS = 40, QUICK = 50, SLOW = 3, PAUSE_US = 10000 };

#define FLOOR "posix_spawn, no isolation"
#define BASH "bash -c, no isolation"
#define TRUE WORDS("/bin/true")

/* A command goes to a sandbox on one of the engines, or to a server that answers line by line. */
enum { EMBEDDED, DOCKER, PODMAN, KUBERNETES, SERVE, MCP, NODE, RECIPIENTS };

static const char *const engines[] = { "embedded", "docker", "podman", "kubernetes" };
static hutch_sandbox *sandboxes[SERVE];
static int channels[RECIPIENTS];

#define REQUEST(method, params)                                                                    \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":{" params "}}\n"

static struct row {
    const char *name;
    size_t samples_per_round;
    int recipient;
    /* A row sends `line` to a server, or runs `argv`. With neither, it calls the library. */
    const char *line;
    const char *const *argv;
    /* This names the row that `goal` and `target_ratio` refer to. */
    const char *against;
    enum goal goal;
    bool pauses;
    double target_ratio;
    double ms[ROUNDS * QUICK];
} rows[] = {
    { .name = FLOOR, .samples_per_round = QUICK, .argv = TRUE },
    { .name = "hutch serve",
      .samples_per_round = QUICK,
      .recipient = SERVE,
      .line = REQUEST("sandbox.exec", "\"sandbox\":1,\"argv\":[\"/bin/true\"]") },
    { .name = "hutch mcp",
      .samples_per_round = QUICK,
      .recipient = MCP,
      .line = REQUEST("tools/call",
                      "\"name\":\"execute_command\",\"arguments\":{\"command\":\"true\"}"),
      .against = BASH,
      .goal = TIME_AT_MOST,
      .target_ratio = 1.5 },
    { .name = BASH, .samples_per_round = QUICK, .argv = WORDS("/bin/bash", "-c", "true") },
    { .name = "hutch for Mastra",
      .samples_per_round = QUICK,
      .recipient = NODE,
      .line = "embedded\n",
      .against = "Mastra LocalSandbox, no isolation",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 2 },
    { .name = "Mastra LocalSandbox, no isolation",
      .samples_per_round = QUICK,
      .recipient = NODE,
      .line = "local\n" },
    { .name = "hutch library on Docker",
      .samples_per_round = QUICK,
      .recipient = DOCKER,
      .against = "docker exec",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 30 },
    { .name = "hutch library on Docker, after a pause",
      .samples_per_round = SLOW,
      .recipient = DOCKER,
      .against = "docker exec",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 30,
      .pauses = true },
    { .name = "hutch for Mastra on Docker",
      .samples_per_round = QUICK,
      .recipient = NODE,
      .line = "docker\n",
      .against = "Mastra DockerSandbox",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 20 },
    { .name = "hutch for Mastra on Docker, after a pause",
      .samples_per_round = SLOW,
      .recipient = NODE,
      .line = "docker\n",
      .against = "Mastra DockerSandbox",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 20,
      .pauses = true },
    { .name = "Mastra DockerSandbox",
      .samples_per_round = SLOW,
      .recipient = NODE,
      .line = "peer\n" },
    { .name = "docker exec",
      .samples_per_round = SLOW,
      .argv = WORDS("docker", "exec", "docker", "/bin/true") },
    { .name = "hutch library on Podman",
      .samples_per_round = QUICK,
      .recipient = PODMAN,
      .against = "podman exec",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 30 },
    { .name = "podman exec",
      .samples_per_round = SLOW,
      .argv = WORDS("podman", "exec", "podman", "/bin/true") },
    { .name = "hutch library on Kubernetes",
      .samples_per_round = QUICK,
      .recipient = KUBERNETES,
      .against = "kubectl exec",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 30 },
    { .name = "hutch library on Kubernetes, after a pause",
      .samples_per_round = SLOW,
      .recipient = KUBERNETES,
      .against = "kubectl exec",
      .goal = SPEED_AT_LEAST,
      .target_ratio = 30,
      .pauses = true },
    { .name = "kubectl exec",
      .samples_per_round = SLOW,
      .argv = WORDS("kubectl", "exec", "kubernetes-0", "--", "/bin/true") },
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
        ask(row->recipient, row->line, row->recipient == MCP ? "[Exit code 0]" : "\"exitCode\":0");
    else
        execute(sandboxes[row->recipient], TRUE);
    return ms_since(began);
}

static double percentile_of_row(const char *name, double fraction)
{
    struct row *row = rows;
    while (strcmp(row->name, name) != 0)
        row++;
    return percentile(row->ms, ROUNDS * row->samples_per_round, fraction);
}

static void print_table(void)
{
    printf("\n| A warm `true` | Median, ms | p99, ms | Times the floor | Target "
           "|\n|---|---|---|---|---|\n");
    for (const struct row *row = rows; row < rows + HUTCH_COUNT(rows); row++) {
        double ms = percentile_of_row(row->name, 0.5);
        double ratio = row->against ? ms / percentile_of_row(row->against, 0.5) : 0;
        printf("| %s | %.2f | %.2f | %.2f |", row->name, ms, percentile_of_row(row->name, 0.99),
               ms / percentile_of_row(FLOOR, 0.5));
        if (row->against && row->goal == TIME_AT_MOST)
            printf(" At most %g times %.*s: %.2f%s", row->target_ratio,
                   (int)strcspn(row->against, ","), row->against, ratio,
                   ratio > row->target_ratio ? ", **missed**" : "");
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
        const char *options = i == EMBEDDED ? "{\"image\": \"host\"}" : "{}";
        sandboxes[i] = make_sandbox(engines[i], engines[i], options);
        execute(sandboxes[i], TRUE);
    }
    pid_t servers[] = { start_server(SERVE, WORDS("hutch", "serve")),
                        start_server(MCP, WORDS("hutch", "mcp", "--id=embedded", "--image=host")),
                        start_server(NODE, WORDS(getenv("NODE_RUNNER"), "mastra.js")) };
    ask(SERVE, REQUEST("sandbox.open", "\"id\":\"embedded\""), "result");
    for (size_t round = 0; round < ROUNDS; round++)
        for (struct row *row = rows; row < rows + HUTCH_COUNT(rows); row++) {
            time_once(row); /* The previous row has cooled the caches. */
            for (size_t i = 0; i < row->samples_per_round; i++)
                row->ms[round * row->samples_per_round + i] = time_once(row);
        }
    print_table();
    for (int i = SERVE; i < RECIPIENTS; i++) {
        shutdown(channels[i], SHUT_WR);
        reap(servers[i - SERVE]);
    }
    for (int i = 0; i < SERVE; i++)
        destroy_sandbox(sandboxes[i]);
}
