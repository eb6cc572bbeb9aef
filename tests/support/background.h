/* Helpers for tests of background processes and terminals, both of which need the guest. */
#pragma once

#include "support/sandboxes.h"

#define GUEST_TEST(name) TEST_IF(name, has_guest())

#define READING(...) ((hutch_read_options){ .size = sizeof(hutch_read_options), __VA_ARGS__ })

uint64_t spawn_with(hutch_sandbox *sandbox, const hutch_exec_options *command);
uint64_t spawn(hutch_sandbox *sandbox, const char *line);
/* Waits at most a minute for the process to end, and returns its result. */
hutch_result *waited(hutch_sandbox *sandbox, uint64_t id);
hutch_process *process_of(hutch_sandbox *sandbox, uint64_t id);
/* Sends the signal, and returns whether the process was still running. */
bool killed(hutch_sandbox *sandbox, uint64_t id, const char *signal);
/* Writes to the stdin of the process. */
void type(hutch_sandbox *sandbox, uint64_t id, const char *input);
hutch_terminal *new_terminal(unsigned rows, unsigned columns);

/* The output that a read delivered. Each array is indexed by hutch_stream. */
struct transcript {
    char *text[3];
    size_t length[3];
    uint64_t missed[3];
};

/* Reads the output of a process, and returns the call's code. It sets the options' callbacks. */
int read_into(struct transcript *transcript, hutch_sandbox *sandbox, uint64_t id,
              hutch_read_options options);
struct transcript read_of(hutch_sandbox *sandbox, uint64_t id, hutch_read_options options);
/* Waits at most ten seconds for `part` to appear in the stdout of the process. */
void await_output(hutch_sandbox *sandbox, uint64_t id, const char *part);
