/* hutch beside what it is measured against. The two sides of a row take turns, so that both see the
 * same machine, and each figure is a median. The arguments run the bare OCI runtime; with none, the
 * peer is the program of the engine in HUTCH_ENGINE. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#define ID "bench"
#define GIBIBYTE "1073741824"
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum { ROUNDS_MAX = 2001, LOADED_ROUNDS = 101, IDLE_SECONDS = 5 };

enum goal { TIME_AT_MOST, SPEED_AT_LEAST };

static const char *engine;
static hutch_error *error;
static hutch_sandbox *warm;
static const char *const *bare_runtime;
static struct hutch__path hutch_program;
static struct hutch__path busybox;
static struct hutch__path large_file;
static long client_peak_kib;
static uint64_t round_began;
static int mcp;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "bench: %s failed. %s\n", what, hutch_error_message(error));
    exit(1);
}

/* `json` has further options. */
static hutch_sandbox *make_sandbox(const char *id, const char *image, const char *json)
{
    hutch_config *config;
    hutch_sandbox *sandbox;
    require(hutch_config_new(&config, &error) == 0 &&
                hutch_config_set(config, "id", id, &error) == 0 &&
                hutch_config_set(config, "image", image, &error) == 0 &&
                hutch_config_load_json(config, json, strlen(json), 0, &error) == 0 &&
                hutch_sandbox_new(&sandbox, config, NULL, &error) == 0,
            "making a sandbox");
    hutch_config_free(config);
    return sandbox;
}

static void execute(hutch_sandbox *sandbox, const char *const *argv)
{
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.argv = argv;
    hutch_result *result;
    require(hutch_sandbox_exec(sandbox, &options, &result, &error) == 0 &&
                hutch_result_success(result),
            argv[0]);
    hutch_result_free(result);
}

/* `output` becomes its stdout, unless it is -1. */
static pid_t spawn(const char *const *argv, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output >= 0)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid;
    require(posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) == 0,
            argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

/* Returns its peak memory in KiB. */
static long reap(pid_t pid)
{
    int status;
    struct rusage usage;
    require(wait4(pid, &status, 0, &usage) == pid && status == 0, "a child");
    return usage.ru_maxrss;
}

static pid_t spawn_piped(const char *const *argv, int *output)
{
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t pid = spawn(argv, ends[1]);
    close(ends[1]);
    *output = ends[0];
    return pid;
}

/* Each of these returns the clock at the end of the part that counts. */

static uint64_t bare_true(void)
{
    reap(spawn(WORDS("/bin/true"), -1));
    return hutch__now_us();
}

static uint64_t library_true(void)
{
    execute(warm, WORDS("/bin/true"));
    return hutch__now_us();
}

/* Behind a relay, a command that follows a pause is preceded by a ping. */
static uint64_t library_true_in_a_row(void)
{
    library_true();
    round_began = hutch__now_us();
    return library_true();
}

static uint64_t cli_true(void)
{
    reap(spawn(WORDS(hutch_program.text, "exec", ID, "--", "true"), -1));
    return hutch__now_us();
}

static uint64_t mcp_true(void)
{
    static const char request[] =
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":"
        "{\"name\":\"execute_command\",\"arguments\":{\"command\":\"true\"}}}\n";
    char answer[1024] = "";
    require(write(mcp, request, sizeof(request) - 1) > 0 &&
                read(mcp, answer, sizeof(answer) - 1) > 0 && strstr(answer, "[Exit code 0]"),
            "a tool call");
    return hutch__now_us();
}

static uint64_t bare_start(void)
{
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(bare_runtime, &output);
    char byte;
    require(read(output, &byte, 1) == 1, "the bare runtime");
    uint64_t end = hutch__now_us();
    reap(pid);
    return end;
}

static uint64_t start_with(const char *json)
{
    hutch_sandbox *sandbox = make_sandbox("cold", busybox.text, json);
    execute(sandbox, WORDS("echo"));
    uint64_t end = hutch__now_us();
    require(hutch_sandbox_destroy(sandbox, 0, NULL, &error) == 0, "destroy");
    hutch_sandbox_free(sandbox);
    return end;
}

static uint64_t library_start(void)
{
    return start_with("{}");
}

static uint64_t offline_start(void)
{
    return start_with("{\"network\": \"none\"}");
}

static uint64_t embedded_start(void)
{
    return start_with("{\"engine\": \"embedded\"}");
}

static void run_quietly(const char *const *argv)
{
    HUTCH_AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    reap(spawn(argv, null));
}

static bool on_cluster(void)
{
    return strcmp(engine, "kubernetes") == 0;
}

static uint64_t engine_true(void)
{
    run_quietly(on_cluster() ? WORDS("kubectl", "exec", "bench-0", "--", "/bin/true")
                             : WORDS(engine, "exec", ID, "/bin/true"));
    return hutch__now_us();
}

static uint64_t engine_start(void)
{
    run_quietly(WORDS(engine, "run", "--detach", "--init", "--name=bare", busybox.text, "sleep",
                      "infinity"));
    run_quietly(WORDS(engine, "exec", "bare", "echo"));
    uint64_t end = hutch__now_us();
    run_quietly(WORDS(engine, "rm", "--force", "bare"));
    return end;
}

static long drain(const char *const *argv)
{
    static char sink[256 << 10];
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(argv, &output);
    long long total = 0;
    for (ssize_t got; (got = read(output, sink, sizeof(sink))) > 0;)
        total += got;
    require(total == strtoll(GIBIBYTE, NULL, 10), "counting the output");
    return reap(pid);
}

static uint64_t bare_flood(void)
{
    drain(WORDS("head", "-c", GIBIBYTE, "/dev/zero"));
    return hutch__now_us();
}

static uint64_t library_flood(void)
{
    execute(warm, WORDS("head", "-c", GIBIBYTE, "/dev/zero"));
    return hutch__now_us();
}

static uint64_t cli_flood(void)
{
    long peak =
        drain(WORDS(hutch_program.text, "exec", ID, "--", "head", "-c", GIBIBYTE, "/dev/zero"));
    client_peak_kib = peak > client_peak_kib ? peak : client_peak_kib;
    return hutch__now_us();
}

static int by_size(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void print_row(const char *name, const char *ours, const char *peer, const char *ratio,
                      const char *target, bool met)
{
    printf("%-36s %11s %11s %7s  %-14s %s\n", name, ours, peer, ratio, target,
           met ? "met" : "MISSED");
    fflush(stdout);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), by_size);
    return values[count / 2];
}

static void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal,
                        double target)
{
    double ratio = goal == TIME_AT_MOST ? our_ms / peer_ms : peer_ms / our_ms;
    print_row(name, hutch__path("%.2f ms", our_ms).text, hutch__path("%.2f ms", peer_ms).text,
              hutch__path("%.2fx", ratio).text,
              hutch__path(goal == TIME_AT_MOST ? "time <= %gx" : "speed >= %gx", target).text,
              goal == TIME_AT_MOST ? ratio <= target : ratio >= target);
}

static void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
                    enum goal goal, double target)
{
    static double ms[2][ROUNDS_MAX];
    for (size_t i = 0; i < 2 * rounds; i++) {
        round_began = hutch__now_us();
        uint64_t end = (i % 2 ? peer : ours)();
        ms[i % 2][i / 2] = (double)(end - round_began) / 1000;
    }
    print_ratio(name, median(ms[0], rounds), median(ms[1], rounds), goal, target);
}

static double warm_median_ms(void)
{
    static double ms[LOADED_ROUNDS];
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        uint64_t began = hutch__now_us();
        ms[i] = (double)(library_true() - began) / 1000;
    }
    return median(ms, HUTCH_COUNT(ms));
}

/* The loads share the warm command's link, which is the hardest case. Each runs until cancelled. */

static void flood(hutch_cancel *cancel, bool is_read)
{
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.argv = WORDS("cat", "/dev/zero");
    hutch_read_options reading = { sizeof(reading),
                                   HUTCH_READ_FOLLOW | (is_read ? 0 : HUTCH_READ_NO_STDOUT),
                                   .cancel = cancel };
    uint64_t id;
    require(hutch_process_spawn(warm, &options, &id, NULL) == 0 &&
                hutch_process_read(warm, id, &reading, NULL, NULL) == HUTCH_ECANCELLED &&
                hutch_process_kill(warm, id, NULL, NULL, NULL, NULL) == 0,
            "the flood");
}

static void *flood_unread(void *cancel)
{
    flood(cancel, false);
    return NULL;
}

static void *flood_read(void *cancel)
{
    flood(cancel, true);
    return NULL;
}

static void *copy(hutch_cancel *cancel, bool inward)
{
    hutch_file_options options = { sizeof(options), .cancel = cancel };
    int r;
    while ((r = inward ? hutch_file_copy_in(warm, large_file.text, "copy", &options, NULL)
                       : hutch_file_copy_out(warm, "large",
                                             hutch__path("%s.copy", large_file.text).text, &options,
                                             NULL)) == 0)
        continue;
    require(r == HUTCH_ECANCELLED, "the copy");
    return NULL;
}

static void *copy_in(void *cancel)
{
    return copy(cancel, true);
}

static void *copy_out(void *cancel)
{
    return copy(cancel, false);
}

static void measure_under(const char *name, void *(*load)(void *cancel))
{
    double ms[2][5];
    for (size_t i = 0; i < HUTCH_COUNT(ms[0]); i++) {
        ms[0][i] = warm_median_ms();
        hutch_cancel *cancel;
        pthread_t thread;
        require(hutch_cancel_new(&cancel, &error) == 0 &&
                    pthread_create(&thread, NULL, load, cancel) == 0,
                name);
        usleep(100000);
        ms[1][i] = warm_median_ms();
        hutch_cancel_trigger(cancel);
        pthread_join(thread, NULL);
        hutch_cancel_free(cancel);
    }
    print_ratio(name, median(ms[1], HUTCH_COUNT(ms[1])), median(ms[0], HUTCH_COUNT(ms[0])),
                TIME_AT_MOST, 5);
}

static void measure_loaded(void)
{
    hutch_exec_options idler = HUTCH_EXEC_OPTIONS_INIT;
    idler.argv = WORDS("cat");
    for (int i = 0; i < 500; i++)
        require(hutch_process_spawn(warm, &idler, NULL, &error) == 0, "a spawn");
    large_file = hutch__path("%s/large", getenv("HUTCH_TEST_DIR"));
    run_quietly(WORDS("truncate", "-s", GIBIBYTE, large_file.text));
    execute(warm, WORDS("truncate", "-s", GIBIBYTE, "large"));
    printf("\n%-36s %11s %11s\n", "Warm command among 500 processes", "loaded", "quiet");
    measure_under("One floods, unread", flood_unread);
    measure_under("One floods, and is read", flood_read);
    measure_under("1 GiB is copied in", copy_in);
    measure_under("1 GiB is copied out", copy_out);
}

static void time_stops(void)
{
    double ms[7];
    for (size_t i = 0; i < HUTCH_COUNT(ms); i++) {
        library_true();
        uint64_t began = hutch__now_us();
        run_quietly(WORDS(hutch_program.text, "stop", ID));
        ms[i] = (double)(hutch__now_us() - began) / 1000;
    }
    double typical = median(ms, HUTCH_COUNT(ms));
    print_row("hutch stop ID", hutch__path("%.0f ms", typical).text, "", "", "under 1 s",
              typical < 1000);
}

/* Sums a field of a file in /proc over the processes of the warm sandbox. */
static long sum_over_sandbox(const char *file, const char *field)
{
    HUTCH_AUTO_BUF struct hutch__buf guest = { 0 };
    require(hutch__file_read(
                hutch__path("%s/embedded/containers/" ID "/pid", getenv("HUTCH_HOME")).text, 32,
                &guest, &error) == 0,
            "finding the guest");
    struct hutch__path own = hutch__path("\nPid:\t%s\n", guest.data);
    struct hutch__path child = hutch__path("\nPPid:\t%s\n", guest.data);
    glob_t processes;
    require(glob("/proc/[0-9]*", 0, NULL, &processes) == 0, "listing processes");
    long sum = 0;
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        HUTCH_AUTO_BUF struct hutch__buf status = { 0 };
        HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
        if (hutch__file_read(hutch__path("%s/status", processes.gl_pathv[i]).text, 1 << 16, &status,
                             NULL) < 0 ||
            (!strstr(status.data, own.text) && !strstr(status.data, child.text)))
            continue;
        require(hutch__file_read(hutch__path("%s/%s", processes.gl_pathv[i], file).text, 1 << 16,
                                 &text, &error) == 0 &&
                    strstr(text.data, field),
                file);
        sum += strtol(strstr(text.data, field) + strlen(field), NULL, 10);
    }
    globfree(&processes);
    require(sum > 0, field);
    return sum;
}

/* The warm sandbox's slirp4netns is the process whose stderr is its log. */
static long network_kib(void)
{
    struct stat log;
    require(
        stat(hutch__path("%s/embedded/containers/" ID "/network.log", getenv("HUTCH_HOME")).text,
             &log) == 0,
        "finding the network's log");
    glob_t found;
    require(glob("/proc/[0-9]*/fd/2", 0, NULL, &found) == 0, "listing processes");
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0 && status.st_ino == log.st_ino &&
            status.st_dev == log.st_dev)
            hutch__file_read(hutch__path("/proc/%ld/smaps_rollup",
                                         strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10))
                                 .text,
                             1 << 16, &text, &error);
    }
    globfree(&found);
    const char *field = strstr(hutch__buf_text(&text), "\nPss:");
    require(field, "finding the network's process");
    return strtol(field + strlen("\nPss:"), NULL, 10);
}

static void watch_idle(void)
{
    sleep(1);
    long sleeps = sum_over_sandbox("status", "\nvoluntary_ctxt_switches:");
    sleep(IDLE_SECONDS);
    sleeps = sum_over_sandbox("status", "\nvoluntary_ctxt_switches:") - sleeps;
    print_row("Idle guest, wake-ups in 5 s", hutch__path("%ld", sleeps).text, "", "", "none",
              !sleeps);
    if (geteuid() != 0) {
        puts("Idle sandbox, PSS: only root may read the guest's");
        return;
    }
    long kib = sum_over_sandbox("smaps_rollup", "\nPss:");
    print_row("Idle guest, PSS", hutch__path("%ld KiB", kib).text, "", "", "under 1 MiB",
              kib < 1024);
    kib += network_kib();
    print_row("Idle sandbox with its network, PSS", hutch__path("%ld KiB", kib).text, "", "",
              "under 5 MiB", kib < 5 << 10);
}

static void measure_mcp(void)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    pid_t server = spawn(WORDS("sh", "-c", "exec hutch mcp --id " ID " --image host <&1"), ends[1]);
    close(ends[1]);
    mcp = ends[0];
    mcp_true();
    compare("Warm MCP tool call", mcp_true, bare_true, 1001, TIME_AT_MOST, 3);
    close(mcp);
    reap(server);
}

static void measure_embedded(void)
{
    compare("Warm /bin/true, library", library_true, bare_true, ROUNDS_MAX, TIME_AT_MOST, 1.3);
    compare("hutch exec ID -- true", cli_true, bare_true, 1001, TIME_AT_MOST, 3);
    measure_mcp();
    compare("Start to first result, no network", offline_start, bare_start, 41, TIME_AT_MOST, 1.3);
    compare("1 GiB of stdout, CLI into a pipe", cli_flood, bare_flood, 5, SPEED_AT_LEAST, 0.6);
    compare("1 GiB of stdout, library", library_flood, bare_flood, 5, SPEED_AT_LEAST, 0.6);
    print_row("Client's peak memory for that",
              hutch__path("%.1f MiB", (double)client_peak_kib / 1024).text, "", "", "under 16 MiB",
              client_peak_kib < 16 << 10);
    watch_idle();
}

static void measure_engine(void)
{
    compare("Warm /bin/true, after another", library_true_in_a_row, engine_true, 51, SPEED_AT_LEAST,
            30);
    compare("Warm /bin/true, after a pause", library_true, engine_true, 51, SPEED_AT_LEAST, 30);
    if (on_cluster())
        return;
    compare("Start to first result", library_start, engine_start, 15, TIME_AT_MOST, 1.2);
    embedded_start();
    compare("Start, embedded with its network", embedded_start, engine_start, 15, SPEED_AT_LEAST,
            5);
    time_stops();
}

int main(int argc, char **argv)
{
    engine = getenv("HUTCH_ENGINE");
    require(engine && getenv("HUTCH_TEST_IMAGES") &&
                hutch__path_find_program("hutch", &hutch_program),
            "running outside `make bench`");
    busybox = hutch__path("%sbusybox", getenv("HUTCH_TEST_IMAGES"));
    bare_runtime = (const char *const *)argv + 1;
    warm = make_sandbox(ID, argc > 1 ? "host" : busybox.text, "{}");
    library_true();
    printf("%-36s %11s %11s %7s  %s\n", "", "hutch", "bare", "ratio", "target");
    (argc > 1 ? measure_embedded : measure_engine)();
    measure_loaded();
    require(hutch_sandbox_destroy(warm, 0, NULL, &error) == 0, "destroy");
    return 0;
}
