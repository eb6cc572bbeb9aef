/* The description of a background process. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ops/process.h"
#include "ops/result.h"

struct description {
    hutch_process process;
    hutch_result result;
    struct hutch__timestamp started_at;
    char command[HUTCH_LABEL_MAX + 1];
};

int hutch__process_decode(struct hutch__reader in, hutch_process **out, hutch_error **err)
{
    struct hutch__process_state state;
    if (!hutch__process_state_read(&in, &state))
        return hutch__fail_bad_answer(err);
    struct description *made = malloc(sizeof(*made));
    if (!made)
        return hutch__fail_memory(err);
    *made = (struct description){
        .process = { .id = state.id,
                     .command = made->command,
                     .started_at = made->started_at.text,
                     .result = state.flags & HUTCH_STATE_RUNNING ? NULL : &made->result,
                     .total_bytes = { 0, state.total_bytes[0], state.total_bytes[1] },
                     .dropped_bytes = { 0, state.dropped_bytes[0], state.dropped_bytes[1] },
                     .has_terminal = state.flags & HUTCH_STATE_TERMINAL,
                     .stdin_open = state.flags & HUTCH_STATE_STDIN_OPEN },
        .result = { .out.total_bytes = state.total_bytes[0],
                    .err.total_bytes = state.total_bytes[1],
                    .exit = state.exit,
                    .time_us = state.time_us },
        .started_at = hutch__timestamp(state.started_ms * 1000),
    };
    snprintf(made->command, sizeof(made->command), "%s", state.label);
    *out = &made->process;
    return 0;
}

void hutch_process_free(hutch_process *process)
{
    free(process);
}

int hutch_process_to_json(const hutch_process *process, char **out, hutch_error **err)
{
    json_auto_t *object = json_pack(
        "{so so sb ss sb sb sI sI sI sI}", "pid", json_sprintf("%" PRIu64, process->id), "command",
        hutch__json_text(process->command, strlen(process->command)), "running", !process->result,
        "startedAt", process->started_at, "terminal", process->has_terminal, "stdinOpen",
        process->stdin_open, "stdoutBytes", (json_int_t)process->total_bytes[HUTCH_STDOUT],
        "stdoutDroppedBytes", (json_int_t)process->dropped_bytes[HUTCH_STDOUT], "stderrBytes",
        (json_int_t)process->total_bytes[HUTCH_STDERR], "stderrDroppedBytes",
        (json_int_t)process->dropped_bytes[HUTCH_STDERR]);
    if (process->result &&
        json_object_update_new(object, hutch__result_ending(process->result)) < 0)
        return hutch__fail_memory(err);
    return hutch__json_dump(object, out, err);
}
