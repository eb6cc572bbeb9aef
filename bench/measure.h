/* What the benchmarks share. Any failure ends the program. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"

#define GIBIBYTE "1073741824"
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum goal { TIME_AT_MOST, SPEED_AT_LEAST };

extern _Thread_local hutch_error *error;

void require(bool condition, const char *what);
/* With the busybox image of that engine's rig, unless `json`, which has further options, names
 * another. */
hutch_sandbox *make_sandbox(const char *engine, const char *id, const char *json);
void destroy(hutch_sandbox *sandbox);
const char *busybox_of(const char *engine);
void execute(hutch_sandbox *sandbox, const char *const *argv);

/* `channel` becomes its stdin and stdout, unless it is -1. */
pid_t spawn(const char *const *argv, int channel);
pid_t spawn_piped(const char *const *argv, int *output);
/* Returns its peak memory in KiB. */
long reap(pid_t pid);
void run_quietly(const char *const *argv);

/* Sorts them. */
double percentile(double *values, size_t count, double share);
void print_head(const char *title, const char *ours, const char *peer);
void print_row(const char *name, const char *ours, const char *peer, const char *ratio,
               const char *target, bool met);
void print_ratio(const char *name, double our_ms, double peer_ms, enum goal goal, double target);
/* The two take turns. Each returns the clock at the end of the part that counts. */
void compare(const char *name, uint64_t (*ours)(void), uint64_t (*peer)(void), size_t rounds,
             enum goal goal, double target);

/* Runs `echo` in a new sandbox, and returns the clock before it destroys that. */
uint64_t start_with(const char *chosen, const char *json);

void measure_commands(void);
void measure_starts(const char *const *bare_runtime);
void measure_rates(hutch_sandbox *sandbox);
void measure_scale(void);
void measure_apply(void);
void measure_idle(void);
void measure_loaded(hutch_sandbox *sandbox, const char *engine);
