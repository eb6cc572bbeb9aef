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
enum goal { TIME_AT_MOST, SPEED_AT_LEAST };

extern _Thread_local hutch_error *error;

/* Ends the program unless `condition` holds. `action` names what was being done. */
void require(bool condition, const char *action);

/* `json` holds further options. The image is the busybox of the engine's rig, unless `json` names
 * another. */
hutch_sandbox *make_sandbox(const char *engine, const char *id, const char *json);
void destroy_sandbox(hutch_sandbox *sandbox);
const char *busybox_of(const char *engine);
void execute(hutch_sandbox *sandbox, const char *const *argv);

/* Starts a program on the host. `channel` becomes its stdin and stdout, unless it is -1. */
pid_t spawn(const char *const *argv, int channel);
pid_t spawn_piped(const char *const *argv, int *output);
/* Waits for a child, which must succeed, and returns its peak memory in KiB. */
long reap(pid_t pid);
void run_quietly(const char *const *argv);

double ms_since(uint64_t began_us);
/* Sorts `values`, and returns the one that lies at `fraction` of the way through them. */
double percentile(double *values, size_t count, double fraction);
double median(double *values, size_t count);

void print_heading(const char *title, const char *ours, const char *peer);
/* Prints a row that has one figure and no peer. */
void print_figure(const char *name, const char *target, bool is_met, const char *format, ...)
    HUTCH_PRINTF(4, 5);
void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal, double target);
/* Runs `ours` and `peer` in turns, and prints the ratio of their medians. Each of them returns the
 * value of hutch__now_us() at the end of the part that counts. */
void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
             enum goal goal, double target);

/* Runs `echo` in a new sandbox, and returns the clock as it was before the sandbox's destroy. */
uint64_t time_first_result(const char *engine, const char *json);

void measure_commands(void);
void measure_starts(const char *const *bare_runtime);
void measure_fence(void);
void measure_rates(hutch_sandbox *sandbox);
void measure_scale(void);
void measure_apply(void);
void measure_idle(void);
void measure_loaded(hutch_sandbox *sandbox, const char *engine);
