/* How long a tool waits for a process before it answers. A call that answers too early costs the
 * model another call, and one that answers too late costs the person time. */
#pragma once

#include "workspace/commands/reading.h"

/* A wait always ends when the process does. If the reading has an awaited text, only that and
 * `max_ms` end it too. */
struct hutch__wait_rule {
    uint64_t max_ms; /* 0 for no wait, or HUTCH_NO_TIMEOUT */
    /* The wait ends when the output has paused for `pause_ms`, or when there has been none at all
     * for `silence_ms`. 0 turns either off. */
    uint64_t pause_ms;
    uint64_t silence_ms;
    bool ends_at_prompt;
};

/* This is the longest wait for an end or a text, unless the model gives another. */
enum { HUTCH_DEFAULT_WAIT_MS = 30000 };

/* Returns the rule for a process's answer to its start, to input or to a signal. */
struct hutch__wait_rule hutch__wait_for_answer(const struct hutch__reading *reading,
                                               bool has_terminal);
/* Reads the argument `timeout`, where 0 gives HUTCH_NO_TIMEOUT. If there is none, this leaves
 * *out_ms as it is. */
int hutch__timeout_argument(const struct hutch__tool_call *call, uint64_t *out_ms,
                            hutch_error **err);
/* If the argument `timeout` is above 0, this makes it the rule's longest wait. */
int hutch__wait_as_long_as_asked(const struct hutch__tool_call *call, bool has_terminal,
                                 struct hutch__wait_rule *rule, hutch_error **err);
/* Takes the argument `wait_for` as the reading's awaited text. */
int hutch__wait_for_argument(const struct hutch__tool_call *call, struct hutch__reading *reading,
                             hutch_error **err);
/* Returns `wait_ms`, or the time until the call must answer if that is less. */
uint64_t hutch__wait_limit(const struct hutch__tool_call *call, uint64_t wait_ms);
int hutch__wait(struct hutch__reading *reading, struct hutch__wait_rule rule, hutch_error **err);
