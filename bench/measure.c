#include "measure.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"

enum {
    ROUNDS_MAX = 101,
    DELETIONS_TIMEOUT_MS = 120000,
    /* The kernel takes a sandbox's namespaces apart after its last process has gone. */
    KERNEL_CLEANUP_US = 30000,
};

_Thread_local hutch_error *error;

void require(bool condition, const char *action)
{
    if (condition)
        return;
    fprintf(stderr, "bench: %s failed. %s\n", action, hutch_error_message(error));
    exit(1);
}

const char *busybox_of(const char *engine)
{
    char variable[64];
    snprintf(variable, sizeof(variable), "IMAGE_%s", engine);
    const char *image = getenv(variable);
    require(image, "finding the image that `make bench` sets up");
    return image;
}

static hutch_sandbox *make_with_flags(const char *engine, const char *id, const char *json,
                                      uint64_t flags)
{
    hutch_sandbox_options options = { .size = sizeof(options), .flags = flags };
    hutch_config *config;
    hutch_sandbox *sandbox = NULL;
    require(hutch_config_new(&config, &error) == 0 &&
                hutch_config_set(config, "id", id, &error) == 0 &&
                hutch_config_set(config, "image", busybox_of(engine), &error) == 0 &&
                hutch_config_set(config, "engine", engine, &error) == 0 &&
                hutch_config_load_json(config, json, strlen(json), 0, &error) == 0 &&
                hutch_sandbox_new(&sandbox, config, &options, &error) == 0,
            "making a sandbox");
    hutch_config_free(config);
    return sandbox;
}

hutch_sandbox *make_sandbox(const char *engine, const char *id, const char *json)
{
    return make_with_flags(engine, id, json, 0);
}

hutch_sandbox *make_ephemeral_sandbox(const char *id, const char *json)
{
    return make_with_flags("embedded", id, json, HUTCH_SANDBOX_EPHEMERAL);
}

void execute(hutch_sandbox *sandbox, const char *const *argv)
{
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.argv = argv;
    hutch_result *result;
    require(hutch_sandbox_exec(sandbox, &options, &result, &error) == 0 &&
                hutch_result_success(result),
            argv[0]);
    hutch_result_free(result);
}

void destroy_sandbox(hutch_sandbox *sandbox)
{
    require(hutch_sandbox_destroy(sandbox, 0, NULL, &error) == 0, "destroy");
    hutch_sandbox_free(sandbox);
}

static bool is_deleting(void)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    struct hutch__path scratch = hutch__path("%s/embedded/scratch", getenv("HUTCH_HOME"));
    require(hutch__listing_read(&listing, scratch.text, &error) == 0, "listing the deletions");
    return listing.count > 0;
}

void wait_for_deletions(void)
{
    uint64_t deadline = hutch__now_ms() + DELETIONS_TIMEOUT_MS;
    while (is_deleting()) {
        require(hutch__now_ms() < deadline, "waiting for embedded/scratch to become empty");
        usleep(1000);
    }
}

pid_t spawn(const char *const *argv, int channel)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (channel >= 0) {
        posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    }
    pid_t pid;
    require(posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) == 0,
            argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

long reap(pid_t pid)
{
    int status;
    struct rusage usage;
    require(wait4(pid, &status, 0, &usage) == pid && status == 0, "a child");
    return usage.ru_maxrss;
}

pid_t spawn_piped(const char *const *argv, int *output)
{
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t pid = spawn(argv, ends[1]);
    close(ends[1]);
    *output = ends[0];
    return pid;
}

void run_quietly(const char *const *argv)
{
    HUTCH_AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    reap(spawn(argv, null));
}

long drain(const char *const *argv, const char *bytes, int pipe_bytes)
{
    static char sink[256 << 10];
    HUTCH_AUTO_CLOSE int output;
    pid_t pid = spawn_piped(argv, &output);
    require(!pipe_bytes || fcntl(output, F_SETPIPE_SZ, pipe_bytes) >= 0, "widening a pipe");
    long long total = 0;
    for (ssize_t got; (got = read(output, sink, sizeof(sink))) > 0;)
        total += got;
    require(total == strtoll(bytes, NULL, 10), "counting the output");
    return reap(pid);
}

double ms_since(uint64_t began_us)
{
    return (double)(hutch__now_us() - began_us) / 1000;
}

static int compare_doubles(const void *left, const void *right)
{
    double first = *(const double *)left;
    double second = *(const double *)right;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

double percentile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof(*values), compare_doubles);
    return values[(size_t)((double)(count - 1) * fraction + 0.5)];
}

double median(double *values, size_t count)
{
    return percentile(values, count, 0.5);
}

void print_heading(const char *title, const char *ours, const char *peer)
{
    printf("\n%-44s %11s %11s %7s  target\n", title, ours, peer, "ratio");
}

static void print_verdict(const char *target, bool is_met)
{
    printf("  %-14s %s\n", target, is_met ? "met" : "MISSED");
    fflush(stdout);
}

void print_figure(const char *name, const char *target, bool is_met, const char *format, ...)
{
    char figure[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure, sizeof(figure), format, arguments);
    va_end(arguments);
    printf("%-44s %11s %11s %7s", name, figure, "", "");
    print_verdict(target, is_met);
}

/* Prints the end of a row. `time_ratio` is our time divided by the peer's. */
static void print_goal(double time_ratio, enum goal goal, double target)
{
    char target_text[64];
    printf(" %6.2fx", goal == SPEED_AT_LEAST ? 1 / time_ratio : time_ratio);
    switch (goal) {
    case TIME_AT_MOST:
        snprintf(target_text, sizeof(target_text), "time <= %gx", target);
        print_verdict(target_text, time_ratio <= target);
        break;
    case SPEED_AT_LEAST:
        snprintf(target_text, sizeof(target_text), "speed >= %gx", target);
        print_verdict(target_text, 1 / time_ratio >= target);
        break;
    case NO_GOAL:
        puts("  none");
        break;
    }
}

void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal, double target)
{
    printf("%-44s %8.2f ms %8.2f ms", name, our_ms, peer_ms);
    print_goal(our_ms / peer_ms, goal, target);
}

void print_rates(const char *name, size_t count, struct medians turn, double least_share)
{
    printf("%-44s %8.1f /s %8.1f /s", name, (double)count * 1000 / turn.our_ms,
           (double)count * 1000 / turn.peer_ms);
    print_goal(turn.our_ms / turn.peer_ms, SPEED_AT_LEAST, least_share);
}

static double time_one_turn(uint64_t (*action)(void))
{
    wait_for_deletions();
    usleep(KERNEL_CLEANUP_US);
    uint64_t began = hutch__now_us();
    return (double)(action() - began) / 1000;
}

struct medians take_turns(uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds)
{
    double our_ms[ROUNDS_MAX];
    double peer_ms[ROUNDS_MAX];
    for (size_t i = 0; i < rounds; i++) {
        our_ms[i] = time_one_turn(ours);
        peer_ms[i] = time_one_turn(peer);
    }
    return (struct medians){ median(our_ms, rounds), median(peer_ms, rounds) };
}

void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
             enum goal goal, double target)
{
    struct medians turn = take_turns(ours, peer, rounds);
    print_ratio(name, turn.our_ms, turn.peer_ms, goal, target);
}
