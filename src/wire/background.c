#include "wire/background.h"

void hutch__spawn_write(struct hutch__buf *out, const struct hutch__spawn *spawn)
{
    hutch__write_u32(out, spawn->flags);
    hutch__write_u64(out, spawn->retained_bytes);
    hutch__write_string(out, spawn->label);
}

bool hutch__spawn_read(struct hutch__reader *in, struct hutch__spawn *spawn)
{
    spawn->flags = hutch__read_u32(in);
    spawn->retained_bytes = hutch__read_u64(in);
    spawn->label = hutch__read_string(in);
    return !in->failed && spawn->retained_bytes <= HUTCH_LOG_MAX;
}

void hutch__process_io_write(struct hutch__buf *out, const struct hutch__process_io *request)
{
    hutch__write_u64(out, request->id);
    hutch__write_u32(out, request->flags);
    hutch__write_u64(out, request->offsets[0]);
    hutch__write_u64(out, request->offsets[1]);
}

bool hutch__process_io_read(struct hutch__reader *in, struct hutch__process_io *request)
{
    request->id = hutch__read_u64(in);
    request->flags = hutch__read_u32(in);
    request->offsets[0] = hutch__read_u64(in);
    request->offsets[1] = hutch__read_u64(in);
    return !in->failed;
}

void hutch__gap_write(struct hutch__buf *out, const struct hutch__gap *gap)
{
    hutch__write_u8(out, gap->channel);
    hutch__write_u64(out, gap->length);
}

bool hutch__gap_read(struct hutch__reader *in, struct hutch__gap *gap)
{
    gap->channel = hutch__read_u8(in);
    gap->length = hutch__read_u64(in);
    return !in->failed;
}

void hutch__control_write(struct hutch__buf *out, const struct hutch__control *control)
{
    hutch__write_u64(out, control->id);
    hutch__write_u8(out, control->action);
    hutch__write_u32(out, control->argument);
}

bool hutch__control_read(struct hutch__reader *in, struct hutch__control *control)
{
    control->id = hutch__read_u64(in);
    control->action = hutch__read_u8(in);
    control->argument = hutch__read_u32(in);
    return !in->failed;
}

void hutch__process_state_write(struct hutch__buf *out, const struct hutch__process_state *state)
{
    hutch__write_u64(out, state->id);
    hutch__write_u32(out, state->flags);
    hutch__write_u64(out, state->started_ms);
    hutch__write_u64(out, state->time_us);
    hutch__exit_write(out, &state->exit);
    for (size_t i = 0; i < 2; i++) {
        hutch__write_u64(out, state->total_bytes[i]);
        hutch__write_u64(out, state->dropped_bytes[i]);
    }
    hutch__write_string(out, state->label);
}

bool hutch__process_state_read(struct hutch__reader *in, struct hutch__process_state *state)
{
    state->id = hutch__read_u64(in);
    state->flags = hutch__read_u32(in);
    state->started_ms = hutch__read_u64(in);
    state->time_us = hutch__read_u64(in);
    hutch__exit_read(in, &state->exit);
    for (size_t i = 0; i < 2; i++) {
        state->total_bytes[i] = hutch__read_u64(in);
        state->dropped_bytes[i] = hutch__read_u64(in);
    }
    state->label = hutch__read_string(in);
    return !in->failed;
}
