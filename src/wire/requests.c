#include "wire/requests.h"

void hutch__terminal_size_write(struct hutch__buf *out, struct hutch__terminal_size size)
{
    hutch__write_u16(out, size.rows);
    hutch__write_u16(out, size.columns);
}

struct hutch__terminal_size hutch__terminal_size_read(struct hutch__reader *in)
{
    uint16_t rows = hutch__read_u16(in);
    uint16_t columns = hutch__read_u16(in);
    return (struct hutch__terminal_size){ .rows = rows, .columns = columns };
}

void hutch__exec_parameters_write(struct hutch__buf *out, const struct hutch__exec_parameters *exec)
{
    hutch__write_u32(out, exec->flags);
    hutch__write_u64(out, exec->timeout_ms);
    if (exec->flags & HUTCH_EXEC_WIRE_TERMINAL)
        hutch__terminal_size_write(out, exec->size);
}

bool hutch__exec_parameters_read(struct hutch__reader *in, struct hutch__exec_parameters *exec)
{
    exec->flags = hutch__read_u32(in);
    exec->timeout_ms = hutch__read_u64(in);
    if (exec->flags & HUTCH_EXEC_WIRE_TERMINAL)
        exec->size = hutch__terminal_size_read(in);
    return !in->failed;
}

void hutch__exec_body_write(struct hutch__buf *out, const char *cwd, const char *user,
                            const char *const *argv, const char *const *env)
{
    hutch__write_string(out, cwd);
    hutch__write_string(out, user);
    hutch__write_strings(out, argv);
    hutch__write_strings(out, env);
}

bool hutch__exec_body_read(struct hutch__reader *in, struct hutch__exec_body *body)
{
    body->cwd = hutch__read_string(in);
    body->user = hutch__read_string(in);
    body->argv = hutch__read_strings(in);
    body->env = hutch__read_strings(in);
    return !in->failed;
}

void hutch__exit_write(struct hutch__buf *out, const struct hutch__exit *exit)
{
    hutch__write_u8(out, exit->code);
    hutch__write_u8(out, exit->signal);
    hutch__write_u32(out, exit->flags);
}

bool hutch__exit_read(struct hutch__reader *in, struct hutch__exit *exit)
{
    exit->code = hutch__read_u8(in);
    exit->signal = hutch__read_u8(in);
    exit->flags = hutch__read_u32(in);
    return !in->failed;
}

void hutch__usage_write(struct hutch__buf *out, const struct hutch__usage *usage)
{
    hutch__write_u64(out, usage->clock_us);
    hutch__write_u64(out, usage->cpu_us);
    hutch__write_u64(out, usage->memory_used_bytes);
    hutch__write_u64(out, usage->memory_limit_bytes);
    hutch__write_u32(out, usage->cpu_limit_millicores);
}

bool hutch__usage_read(struct hutch__reader *in, struct hutch__usage *usage)
{
    usage->clock_us = hutch__read_u64(in);
    usage->cpu_us = hutch__read_u64(in);
    usage->memory_used_bytes = hutch__read_u64(in);
    usage->memory_limit_bytes = hutch__read_u64(in);
    usage->cpu_limit_millicores = hutch__read_u32(in);
    return !in->failed;
}
