/* Reading from, waiting for and writing to a background process. */
#include <inttypes.h>

#include "base/sized.h"
#include "base/text.h"
#include "ops/command.h"
#include "ops/process.h"
#include "ops/result.h"

#define READ_FLAGS                                                                                 \
    (HUTCH_READ_FOLLOW | HUTCH_READ_NO_STDOUT | HUTCH_READ_NO_STDERR | HUTCH_READ_AS_SPAWNER |     \
     HUTCH_READ_STDIN_FD)

static bool is_output(unsigned channel)
{
    return channel == HUTCH_CHANNEL_STDOUT || channel == HUTCH_CHANNEL_STDERR;
}

static hutch_stream stream_of(unsigned channel)
{
    return channel == HUTCH_CHANNEL_STDOUT ? HUTCH_STDOUT : HUTCH_STDERR;
}

static int take_output(void *context, enum hutch__channel channel, const char *bytes, size_t length,
                       hutch_error **err)
{
    const hutch_read_options *reading = context;
    if (is_output(channel) && reading->on_output)
        reading->on_output(reading->user_data, stream_of(channel), bytes, length);
    if (channel != HUTCH_CHANNEL_GAP)
        return 0;
    struct hutch__gap gap;
    if (!hutch__gap_read(&(struct hutch__reader){ bytes, length }, &gap) || !is_output(gap.channel))
        return hutch__fail_bad_answer(err);
    if (reading->on_missed)
        reading->on_missed(reading->user_data, stream_of(gap.channel), gap.length);
    return 0;
}

static int check(const hutch_read_options *reading, hutch_error **err)
{
    bool feeds = reading->flags & HUTCH_READ_STDIN_FD;
    HUTCH_TRY(hutch__flags_check(reading->flags, READ_FLAGS, err));
    HUTCH_TRY(hutch__stdin_fd_check("HUTCH_READ_STDIN_FD", feeds, reading->stdin_fd, err));
    if (feeds && !(reading->flags & HUTCH_READ_FOLLOW))
        return hutch__fail(err, HUTCH_EINVALID, "HUTCH_READ_STDIN_FD needs HUTCH_READ_FOLLOW");
    if (reading->detach_key > (feeds ? UINT8_MAX : 0))
        return hutch__fail(err, HUTCH_EINVALID, "detach_key is one byte, and needs stdin_fd");
    if (reading->timeout_ms > HUTCH_DURATION_MAX_MS && reading->timeout_ms != HUTCH_NO_TIMEOUT)
        return hutch__fail(err, HUTCH_EINVALID, "timeout_ms is over a year; 0 means no limit");
    return 0;
}

static uint32_t wire_flags(uint64_t flags)
{
    return (flags & HUTCH_READ_NO_STDOUT ? 0U : HUTCH_ATTACH_STDOUT) |
           (flags & HUTCH_READ_NO_STDERR ? 0U : HUTCH_ATTACH_STDERR) |
           (flags & HUTCH_READ_FOLLOW ? HUTCH_ATTACH_FOLLOW : 0U) |
           (flags & HUTCH_READ_AS_SPAWNER ? HUTCH_ATTACH_SPAWNER : 0U) |
           (flags & HUTCH_READ_STDIN_FD ? HUTCH_ATTACH_INPUT | HUTCH_ATTACH_CLOSE : 0U);
}

static int attach(hutch_sandbox *sandbox, uint64_t id, hutch_read_options reading,
                  uint32_t extra_flags, hutch_process **out, hutch_error **err)
{
    HUTCH_TRY(check(&reading, err));
    struct hutch__input input = { .fd = (int)reading.stdin_fd,
                                  .cancel_key = (char)reading.detach_key };
    bool timed = reading.timeout_ms && reading.timeout_ms != HUTCH_NO_TIMEOUT;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_ATTACH,
        .input = reading.flags & HUTCH_READ_STDIN_FD ? &input : NULL,
        .cancel = reading.cancel,
        .cancel_at_ms = timed ? hutch__now_ms() + reading.timeout_ms : 0,
        .terminal = reading.terminal,
        .on_data = take_output,
        .context = &reading,
    };
    hutch__attach_write(
        &request.parameters,
        &(struct hutch__attach){ id,
                                 wire_flags(reading.flags) | extra_flags,
                                 { reading.stdout_offset, reading.stderr_offset } });
    int r = hutch__process_ask(sandbox, &request, out, err);
    if (r == 0 && out && reading.flags & HUTCH_READ_FOLLOW && !(*out)->result) {
        hutch_process_free(HUTCH_TAKE(*out));
        return hutch__fail_bad_answer(err);
    }
    if (r == HUTCH_ECANCELLED && timed && !hutch_cancel_triggered(reading.cancel) &&
        hutch__now_ms() >= request.cancel_at_ms)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "the time to wait for process %" PRIu64 " is up; wait again, or kill it",
                           id);
    return r;
}

int hutch_process_read(hutch_sandbox *sandbox, uint64_t id, const hutch_read_options *options,
                       hutch_process **out, hutch_error **err)
{
    hutch_read_options reading;
    HUTCH_TRY(hutch__sized_copy(&reading, sizeof(reading), options, err));
    return attach(sandbox, id, reading, 0, out, err);
}

static void retain(void *result, hutch_stream stream, const void *bytes, size_t length)
{
    hutch__result_retain(result, stream, bytes, length, HUTCH_RETAIN_MAX);
}

/* What came before a gap is no part of the newest bytes. */
static void forget(void *user_data, hutch_stream stream, uint64_t length)
{
    hutch_result *result = user_data;
    struct hutch__retained *kept = stream == HUTCH_STDERR ? &result->err : &result->out;
    hutch__buf_consume(&kept->tail, kept->tail.length);
    kept->total_bytes += length;
}

int hutch_process_wait(hutch_sandbox *sandbox, uint64_t id, uint64_t timeout_ms, hutch_result **out,
                       hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO(hutch_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    hutch_read_options reading = {
        .size = sizeof(reading),
        .flags = HUTCH_READ_FOLLOW | (out ? 0 : HUTCH_READ_NO_STDOUT | HUTCH_READ_NO_STDERR),
        .timeout_ms = timeout_ms,
        .cancel = cancel,
        .on_output = retain,
        .on_missed = forget,
        .user_data = result,
    };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(attach(sandbox, id, reading, HUTCH_ATTACH_AT_END, &process, err));
    if (result->out.tail.failed || result->err.tail.failed)
        return hutch__fail_memory(err);
    if (!process || !process->result)
        return hutch__fail_bad_answer(err);
    result->exit = process->result->exit;
    result->time_us = process->result->time_us;
    if (out)
        *out = HUTCH_TAKE(result);
    return 0;
}

int hutch_process_write(hutch_sandbox *sandbox, uint64_t id, const void *bytes, size_t length,
                        unsigned flags, hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_WRITE_CLOSE, err));
    if (length && !bytes)
        return hutch__fail(err, HUTCH_EINVALID, "a length is given, but the bytes are NULL");
    struct hutch__input input = { bytes, length, -1 };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_ATTACH,
                                                         .input = &input,
                                                         .cancel = cancel };
    uint32_t closes = flags & HUTCH_WRITE_CLOSE ? HUTCH_ATTACH_CLOSE : 0;
    hutch__attach_write(&request.parameters,
                        &(struct hutch__attach){ id, HUTCH_ATTACH_INPUT | closes });
    return hutch__process_ask(sandbox, &request, NULL, err);
}
