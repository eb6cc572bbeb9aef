#include "measure.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { ROUNDS_MAX = 101 };

_Thread_local hutch_error *error;

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "bench: %s failed. %s\n", what, hutch_error_message(error));
    exit(1);
}

const char *busybox_of(const char *engine)
{
    const char *image = getenv(hutch__path("IMAGE_%s", engine).text);
    require(image, "running outside `make bench`");
    return image;
}

hutch_sandbox *make_sandbox(const char *engine, const char *id, const char *json)
{
    hutch_config *config;
    hutch_sandbox *sandbox;
    require(hutch_config_new(&config, &error) == 0 &&
                hutch_config_set(config, "id", id, &error) == 0 &&
                hutch_config_set(config, "image", busybox_of(engine), &error) == 0 &&
                hutch_config_set(config, "engine", engine, &error) == 0 &&
                hutch_config_load_json(config, json, strlen(json), 0, &error) == 0 &&
                hutch_sandbox_new(&sandbox, config, NULL, &error) == 0,
            "making a sandbox");
    hutch_config_free(config);
    return sandbox;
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

void destroy(hutch_sandbox *sandbox)
{
    require(hutch_sandbox_destroy(sandbox, 0, NULL, &error) == 0, "destroy");
    hutch_sandbox_free(sandbox);
}

pid_t spawn(const char *const *argv, int channel)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; channel >= 0 && fd <= STDOUT_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&actions, channel, fd);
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

static int by_size(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

double percentile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof(*values), by_size);
    return values[(size_t)((double)(count - 1) * share + 0.5)];
}

void print_head(const char *title, const char *ours, const char *peer)
{
    printf("\n%-44s %11s %11s %7s  target\n", title, ours, peer, "ratio");
}

void print_row(const char *name, const char *ours, const char *peer, const char *ratio,
               const char *target, bool met)
{
    printf("%-44s %11s %11s %7s  %-14s %s\n", name, ours, peer, ratio, target,
           met ? "met" : "MISSED");
    fflush(stdout);
}

void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal, double target)
{
    double ratio = goal == TIME_AT_MOST ? our_ms / peer_ms : peer_ms / our_ms;
    print_row(name, hutch__path("%.2f ms", our_ms).text, hutch__path("%.2f ms", peer_ms).text,
              hutch__path("%.2fx", ratio).text,
              hutch__path(goal == TIME_AT_MOST ? "time <= %gx" : "speed >= %gx", target).text,
              goal == TIME_AT_MOST ? ratio <= target : ratio >= target);
}

void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
             enum goal goal, double target)
{
    double ms[2][ROUNDS_MAX];
    for (size_t i = 0; i < 2 * rounds; i++) {
        uint64_t began = hutch__now_us();
        ms[i % 2][i / 2] = (double)((i % 2 ? peer : ours)() - began) / 1000;
    }
    print_ratio(name, percentile(ms[0], rounds, 0.5), percentile(ms[1], rounds, 0.5), goal, target);
}
