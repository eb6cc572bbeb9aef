/* What the benchmarks share: sandboxes, child processes, timing and tables. Any failure ends the
 * program. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"

#define GIBIBYTE "1073741824"
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* How a target is stated: as the most time, or the least speed, relative to the peer. */
enum goal { TIME_AT_MOST, SPEED_AT_LEAST, NO_GOAL };

struct medians {
    double our_ms;
    double peer_ms;
};

extern _Thread_local hutch_error *error;

/* Ends the program unless `condition` holds. `action` names what was being done. */
void require(bool condition, const char *action);

/* `json` holds further options. The image is the busybox of the engine's rig, unless `json` names
 * another. */
hutch_sandbox *make_sandbox(const char *engine, const char *id, const char *json);
hutch_sandbox *make_ephemeral_sandbox(const char *id, const char *json);
void destroy_sandbox(hutch_sandbox *sandbox);
const char *busybox_of(const char *engine);
void execute(hutch_sandbox *sandbox, const char *const *argv);
/* Waits until the embedded engine has finished what it deletes in the background. */
void wait_for_deletions(void);

/* Starts a program on the host. `channel` becomes its stdin and stdout, unless it is -1. */
pid_t spawn(const char *const *argv, int channel);
pid_t spawn_piped(const char *const *argv, int *output);
/* Waits for a child, which must succeed, and returns its peak memory in KiB. */
long reap(pid_t pid);
void run_quietly(const char *const *argv);
/* Reads the program's output, which must have that many `bytes`, and returns its peak memory in
 * KiB. A `pipe_bytes` of 0 keeps the system's default size of pipe. */
long drain(const char *const *argv, const char *bytes, int pipe_bytes);

double ms_since(uint64_t began_us);
/* Sorts `values`, and returns the one that lies at `fraction` of the way through them. */
double percentile(double *values, size_t count, double fraction);
double median(double *values, size_t count);

void print_heading(const char *title, const char *ours, const char *peer);
/* Prints a row that has one figure and no peer. */
void print_figure(const char *name, const char *target, bool is_met, const char *format, ...)
    HUTCH_PRINTF(4, 5);
void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal, double target);
/* Prints how many things each side does per second, if one turn does `count` of them. */
void print_rates(const char *name, size_t count, struct medians turn, double least_share);
/* Runs `ours` and `peer` in turns. Each of them returns the value of hutch__now_us() at the end of
 * the part that counts. What one turn leaves to the background ends before the next begins. */
struct medians take_turns(uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds);
/* Prints the ratio of the medians of take_turns(). */
void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
             enum goal goal, double target);

/* Runs `echo` in a new sandbox, and returns the clock as it was before the sandbox's destroy. */
uint64_t time_first_result(const char *engine, const char *json);

void measure_commands(void);
void measure_sandboxes(void);
void measure_runc(void);
void measure_starts(void);
void measure_fence(void);
void measure_rates(hutch_sandbox *sandbox);
void measure_scale(void);
void measure_apply(void);
void measure_review(void);
void measure_idle(void);
void measure_loaded(hutch_sandbox *sandbox, const char *engine);
