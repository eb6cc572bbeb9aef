/* For tests of what needs the guest. */
#pragma once

#include "support/sandboxes.h"

#define GUEST_TEST(name) TEST_IF(name, has_guest())

#define READING(...) ((hutch_read_options){ .size = sizeof(hutch_read_options), __VA_ARGS__ })

uint64_t spawn_with(hutch_sandbox *sandbox, const hutch_exec_options *command);
uint64_t spawn(hutch_sandbox *sandbox, const char *line);
/* For at most a minute. */
hutch_result *waited(hutch_sandbox *sandbox, uint64_t id);
hutch_process *process_of(hutch_sandbox *sandbox, uint64_t id);
bool killed(hutch_sandbox *sandbox, uint64_t id, const char *signal);
void type(hutch_sandbox *sandbox, uint64_t id, const char *input);
hutch_terminal *new_terminal(unsigned rows, unsigned columns);

/* Indexed by hutch_stream. */
struct transcript {
    char *text[3];
    size_t length[3];
    uint64_t missed[3];
};

/* Fills in the options' callbacks. */
int read_into(struct transcript *transcript, hutch_sandbox *sandbox, uint64_t id,
              hutch_read_options options);
struct transcript read_of(hutch_sandbox *sandbox, uint64_t id, hutch_read_options options);
/* For at most ten seconds. */
void await_output(hutch_sandbox *sandbox, uint64_t id, const char *part);
