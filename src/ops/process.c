/* The public calls on background processes. The guest owns each process and its output, so every
 * call here is one request. The answer to a request about one process is its current state. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/sized.h"
#include "base/text.h"
#include "link/terminal.h"
#include "ops/command.h"
#include "ops/dispatch.h"
#include "ops/result.h"
#include "ops/step.h"
#include "wire/background.h"

enum { LISTING_BYTES_MAX = 16 << 20 };

#define KNOWN_READ_FLAGS                                                                           \
    (HUTCH_READ_FOLLOW | HUTCH_READ_NO_STDOUT | HUTCH_READ_NO_STDERR | HUTCH_READ_AS_SPAWNER |     \
     HUTCH_READ_STDIN_FD)

HUTCH_DEFINE_AUTO(hutch_process)

/* ---- The state of a process ---- */

/* A hutch_process shares one allocation with all that it points to, so one free() releases it. */
struct process_storage {
    hutch_process process;
    hutch_result result;
    struct hutch__timestamp started_at;
    char command[HUTCH_LABEL_MAX + 1];
};

static int decode_process(struct hutch__reader in, hutch_process **out, hutch_error **err)
{
    struct hutch__process_state state;
    if (!hutch__process_state_read(&in, &state)) {
        /* The error code is returned as a constant, so that the static analyser sees that this path
         * fails. */
        hutch__fail_bad_answer(err);
        return HUTCH_EENGINE_FAILED;
    }
    struct process_storage *storage = malloc(sizeof(*storage));
    if (!storage)
        return hutch__fail_memory(err);
    *storage = (struct process_storage){
        .process = { .id = state.id,
                     .command = storage->command,
                     .started_at = storage->started_at.text,
                     .result = state.flags & HUTCH_STATE_RUNNING ? NULL : &storage->result,
                     .total_bytes = { [HUTCH_STDOUT] = state.total_bytes[0],
                                      [HUTCH_STDERR] = state.total_bytes[1] },
                     .dropped_bytes = { [HUTCH_STDOUT] = state.dropped_bytes[0],
                                        [HUTCH_STDERR] = state.dropped_bytes[1] },
                     .has_terminal = state.flags & HUTCH_STATE_TERMINAL,
                     .stdin_open = state.flags & HUTCH_STATE_STDIN_OPEN },
        .result = { .out.total_bytes = state.total_bytes[0],
                    .err.total_bytes = state.total_bytes[1],
                    .exit = state.exit,
                    .time_us = state.time_us },
        .started_at = hutch__timestamp(state.started_ms * 1000),
    };
    snprintf(storage->command, sizeof(storage->command), "%s", state.label);
    *out = &storage->process;
    return 0;
}

void hutch_process_free(hutch_process *process)
{
    free(process);
}

int hutch_process_to_json(const hutch_process *process, char **out, hutch_error **err)
{
    /* clang-format off */
    json_auto_t *object = json_pack("{so so sb ss sb sb sI sI sI sI}",
        "pid", json_sprintf("%" PRIu64, process->id),
        "command", hutch__json_text(process->command, strlen(process->command)),
        "running", !process->result,
        "startedAt", process->started_at,
        "terminal", process->has_terminal,
        "stdinOpen", process->stdin_open,
        "stdoutBytes", (json_int_t)process->total_bytes[HUTCH_STDOUT],
        "stdoutDroppedBytes", (json_int_t)process->dropped_bytes[HUTCH_STDOUT],
        "stderrBytes", (json_int_t)process->total_bytes[HUTCH_STDERR],
        "stderrDroppedBytes", (json_int_t)process->dropped_bytes[HUTCH_STDERR]);
    /* clang-format on */
    if (process->result &&
        json_object_update_new(object, hutch__result_ending(process->result)) < 0)
        return hutch__fail_memory(err);
    return hutch__json_dump(object, out, err);
}

static void record_step_if_ended(hutch_sandbox *sandbox, struct hutch__reader state)
{
    HUTCH_AUTO(hutch_process) process = NULL;
    if (!hutch__step_is_wanted(sandbox) || decode_process(state, &process, NULL) < 0)
        return;
    HUTCH_ENDED_PROCESSES(ended, sandbox);
    if (process->result)
        hutch__ended_processes_add(&ended, process);
}

/* Sends the request and, unless `out` is NULL, decodes the process that the answer describes. */
static int send_request(hutch_sandbox *sandbox, struct hutch__request *request, hutch_process **out,
                        hutch_error **err)
{
    struct hutch__dispatch dispatch = {
        .guest_feature = "a background process",
        .advice_if_lost = "the state of the process is unknown; list the processes",
    };
    /* A stopped sandbox has no processes, so only a spawn has a reason to start it. */
    if (request->kind != HUTCH_REQUEST_SPAWN) {
        dispatch.code_if_stopped = HUTCH_ENOT_FOUND;
        dispatch.reason_if_stopped = HUTCH_REASON_NO_SUCH_PROCESS;
    }
    HUTCH_TRY(hutch__dispatch(sandbox, request, &dispatch, err));
    if (request->kind != HUTCH_REQUEST_LIST)
        record_step_if_ended(sandbox, hutch__request_answer(request));
    return out ? decode_process(hutch__request_answer(request), out, err) : 0;
}

/* ---- Starting and listing ---- */

/* Writes the label, which is the command as hutch_process_list() shows it. An argv is quoted as for
 * a shell, and a label that is too long is cut and ends in "...". */
static void write_label(const hutch_exec_options *command, struct hutch__buf *label)
{
    const char *line = command->label ? command->label : command->command;
    hutch__command_describe(label, line, command->argv, HUTCH_LABEL_MAX);
    if (label->length > HUTCH_LABEL_MAX)
        memcpy(label->data + HUTCH_LABEL_MAX - strlen("..."), "...", sizeof("..."));
}

int hutch_process_spawn(hutch_sandbox *sandbox, const hutch_exec_options *options, uint64_t *id,
                        hutch_error **err)
{
    hutch_exec_options command;
    HUTCH_TRY(hutch__sized_copy(&command, sizeof(command), options, err));
    if (command.stdin_data || command.flags & HUTCH_EXEC_STDIN_FD || command.on_output)
        return hutch__fail(err, HUTCH_EINVALID,
                           "a spawn takes no stdin and no on_output; use hutch_process_write() and "
                           "hutch_process_read()");
    HUTCH_AUTO_BUF struct hutch__buf label = { 0 };
    write_label(&command, &label);
    struct hutch__spawn spawn = {
        .flags = command.flags & HUTCH_EXEC_LOSSLESS ? HUTCH_SPAWN_LOSSLESS : 0,
        .retained_bytes = hutch__command_retained_bytes(&command),
        .label = hutch__buf_text(&label),
    };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_SPAWN,
                                                         .cancel = command.cancel };
    hutch__spawn_write(&request.parameters, &spawn);
    HUTCH_TRY(hutch__command_encode(sandbox, &command, &request, err));
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(send_request(sandbox, &request, &process, err));
    if (id)
        *id = process->id;
    return 0;
}

static int collect_listing(void *context, enum hutch__channel channel, const char *bytes,
                           size_t length, hutch_error **err)
{
    struct hutch__buf *listing = context;
    if (channel == HUTCH_CHANNEL_STDOUT)
        hutch__buf_append(listing, bytes, length);
    if (listing->failed)
        return hutch__fail_memory(err);
    return listing->length > LISTING_BYTES_MAX ? hutch__fail_bad_answer(err) : 0;
}

static void record_step_of_ended(hutch_sandbox *sandbox, struct hutch__reader listing)
{
    if (!hutch__step_is_wanted(sandbox))
        return;
    HUTCH_ENDED_PROCESSES(ended, sandbox);
    struct hutch__frame frame;
    while (hutch__frame_read(&listing, &frame) == HUTCH_PARSE_OK) {
        HUTCH_AUTO(hutch_process) process = NULL;
        if (decode_process(frame.payload, &process, NULL) == 0 && process->result)
            hutch__ended_processes_add(&ended, process);
    }
}

int hutch_process_list(hutch_sandbox *sandbox,
                       void (*visit)(void *user_data, const hutch_process *process),
                       void *user_data, hutch_cancel *cancel, hutch_error **err)
{
    if (!visit)
        return hutch__fail(err, HUTCH_EINVALID, "the callback is NULL; give one");
    HUTCH_AUTO_BUF struct hutch__buf listing = { 0 };
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_LIST,
        .cancel = cancel,
        .on_data = collect_listing,
        .context = &listing,
    };
    int r = send_request(sandbox, &request, NULL, err);
    /* The list of a sandbox that is stopped or gone is empty, which is not an error. */
    if (r < 0 && r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    struct hutch__reader in = { .next = listing.data, .left = listing.length };
    record_step_of_ended(sandbox, in);
    struct hutch__frame frame;
    while (hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK) {
        HUTCH_AUTO(hutch_process) process = NULL;
        HUTCH_TRY(decode_process(frame.payload, &process, err));
        visit(user_data, process);
    }
    return in.left ? hutch__fail_bad_answer(err) : 0;
}

/* ---- Controlling ---- */

static int send_control(hutch_sandbox *sandbox, const struct hutch__control *control,
                        hutch_process **out, const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_CONTROL,
                                                         .cancel = cancel };
    hutch__control_write(&request.parameters, control);
    return send_request(sandbox, &request, out, err);
}

int hutch_process_get(hutch_sandbox *sandbox, uint64_t id, unsigned flags, hutch_process **out,
                      hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_GET_RELEASE, err));
    struct hutch__control control = {
        .id = id,
        .action = flags & HUTCH_GET_RELEASE ? HUTCH_CONTROL_COLLECT : HUTCH_CONTROL_GET,
    };
    return send_control(sandbox, &control, out, cancel, err);
}

int hutch_process_kill(hutch_sandbox *sandbox, uint64_t id, const char *signal, bool *was_running,
                       hutch_cancel *cancel, hutch_error **err)
{
    unsigned number = hutch__signal_number(signal ? signal : "KILL");
    if (!number)
        return hutch__fail_because(
            err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
            "there is no signal '%.100s'; give a name such as TERM, or a number "
            "from 1 to 64",
            signal);
    struct hutch__control control = { .id = id,
                                      .action = HUTCH_CONTROL_SIGNAL,
                                      .argument = number };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(send_control(sandbox, &control, &process, cancel, err));
    /* The answer to KILL comes once the process has ended, but describes it as it was before. */
    if (number == hutch__signal_number("KILL") && !process->result) {
        HUTCH_ENDED_PROCESSES(ended, sandbox);
        hutch__ended_processes_add(&ended, process);
    }
    if (was_running)
        *was_running = !process->result;
    return 0;
}

int hutch_process_resize(hutch_sandbox *sandbox, uint64_t id, unsigned rows, unsigned columns,
                         hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__terminal_size_check(rows, columns, err));
    struct hutch__control control = { .id = id,
                                      .action = HUTCH_CONTROL_RESIZE,
                                      .argument = rows << 16 | columns };
    return send_control(sandbox, &control, NULL, cancel, err);
}

int hutch_process_detach(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                         hutch_error **err)
{
    struct hutch__control control = { .id = id, .action = HUTCH_CONTROL_STOP_HOLDING };
    return send_control(sandbox, &control, NULL, cancel, err);
}

int hutch_process_release(hutch_sandbox *sandbox, uint64_t id, hutch_cancel *cancel,
                          hutch_error **err)
{
    struct hutch__control control = { .id = id, .action = HUTCH_CONTROL_RELEASE };
    return send_control(sandbox, &control, NULL, cancel, err);
}

/* ---- Reading, waiting and writing ---- */

static bool is_output_channel(unsigned channel)
{
    return channel == HUTCH_CHANNEL_STDOUT || channel == HUTCH_CHANNEL_STDERR;
}

static hutch_stream stream_of_channel(unsigned channel)
{
    return channel == HUTCH_CHANNEL_STDOUT ? HUTCH_STDOUT : HUTCH_STDERR;
}

static int deliver_output(void *context, enum hutch__channel channel, const char *bytes,
                          size_t length, hutch_error **err)
{
    const hutch_read_options *options = context;
    if (is_output_channel(channel) && options->on_output)
        options->on_output(options->user_data, stream_of_channel(channel), bytes, length);
    if (channel != HUTCH_CHANNEL_GAP)
        return 0;
    struct hutch__reader in = { .next = bytes, .left = length };
    struct hutch__gap gap;
    if (!hutch__gap_read(&in, &gap) || !is_output_channel(gap.channel))
        return hutch__fail_bad_answer(err);
    if (options->on_missed)
        options->on_missed(options->user_data, stream_of_channel(gap.channel), gap.length);
    return 0;
}

static int check_read_options(const hutch_read_options *options, hutch_error **err)
{
    bool feeds_stdin = options->flags & HUTCH_READ_STDIN_FD;
    HUTCH_TRY(hutch__flags_check(options->flags, KNOWN_READ_FLAGS, err));
    HUTCH_TRY(hutch__stdin_fd_check("HUTCH_READ_STDIN_FD", feeds_stdin, options->stdin_fd, err));
    if (feeds_stdin && !(options->flags & HUTCH_READ_FOLLOW))
        return hutch__fail(err, HUTCH_EINVALID, "HUTCH_READ_STDIN_FD needs HUTCH_READ_FOLLOW");
    if (options->detach_key > UINT8_MAX || (options->detach_key && !feeds_stdin))
        return hutch__fail(err, HUTCH_EINVALID, "detach_key is one byte, and needs stdin_fd");
    if (options->timeout_ms > HUTCH_DURATION_MAX_MS && options->timeout_ms != HUTCH_NO_TIMEOUT)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "timeout_ms is over a year; 0 means no limit");
    return 0;
}

static uint32_t io_flags_for(uint64_t read_flags)
{
    uint32_t flags = 0;
    if (!(read_flags & HUTCH_READ_NO_STDOUT))
        flags |= HUTCH_PROCESS_IO_STDOUT;
    if (!(read_flags & HUTCH_READ_NO_STDERR))
        flags |= HUTCH_PROCESS_IO_STDERR;
    if (read_flags & HUTCH_READ_FOLLOW)
        flags |= HUTCH_PROCESS_IO_FOLLOW;
    if (read_flags & HUTCH_READ_AS_SPAWNER)
        flags |= HUTCH_PROCESS_IO_SPAWNER;
    if (read_flags & HUTCH_READ_STDIN_FD)
        flags |= HUTCH_PROCESS_IO_INPUT | HUTCH_PROCESS_IO_CLOSE;
    return flags;
}

static int read_output(hutch_sandbox *sandbox, uint64_t id, hutch_read_options *options,
                       uint32_t extra_io_flags, hutch_process **out, hutch_error **err)
{
    HUTCH_TRY(check_read_options(options, err));
    struct hutch__input input = { .fd = (int)options->stdin_fd,
                                  .cancel_key = (char)options->detach_key };
    bool has_timeout = options->timeout_ms && options->timeout_ms != HUTCH_NO_TIMEOUT;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_PROCESS_IO,
        .input = options->flags & HUTCH_READ_STDIN_FD ? &input : NULL,
        .cancel = options->cancel,
        .cancel_at_ms = has_timeout ? hutch__now_ms() + options->timeout_ms : 0,
        .terminal = options->terminal,
        .on_data = deliver_output,
        .context = options,
    };
    struct hutch__process_io parameters = {
        .id = id,
        .flags = io_flags_for(options->flags) | extra_io_flags,
        .offsets = { options->stdout_offset, options->stderr_offset },
    };
    hutch__process_io_write(&request.parameters, &parameters);
    int r = send_request(sandbox, &request, out, err);
    /* A caller that followed the process to its end relies on having a result. */
    if (r == 0 && out && options->flags & HUTCH_READ_FOLLOW && !(*out)->result) {
        hutch_process_free(HUTCH_TAKE(*out));
        return hutch__fail_bad_answer(err);
    }
    /* The timeout works by cancelling the request, so this tells a timeout from a cancel by the
     * caller. */
    if (r == HUTCH_ECANCELLED && has_timeout && !hutch_cancel_triggered(options->cancel) &&
        hutch__now_ms() >= request.cancel_at_ms)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "the time to wait for process %" PRIu64 " is up; wait again, or kill it",
                           id);
    return r;
}

int hutch_process_read(hutch_sandbox *sandbox, uint64_t id, const hutch_read_options *options,
                       hutch_process **out, hutch_error **err)
{
    hutch_read_options copy;
    HUTCH_TRY(hutch__sized_copy(&copy, sizeof(copy), options, err));
    return read_output(sandbox, id, &copy, 0, out, err);
}

static void retain_output(void *result, hutch_stream stream, const void *bytes, size_t length)
{
    hutch__result_retain(result, stream, bytes, length, HUTCH_RETAIN_MAX);
}

/* A gap is `length` bytes of output that the guest dropped before they were read. A result holds
 * only contiguous output, so this also discards what came before the gap. */
static void drop_output_before_gap(void *user_data, hutch_stream stream, uint64_t length)
{
    hutch_result *result = user_data;
    struct hutch__retained *retained = stream == HUTCH_STDERR ? &result->err : &result->out;
    hutch__buf_consume(&retained->tail, retained->tail.length);
    retained->total_bytes += length;
}

int hutch_process_wait(hutch_sandbox *sandbox, uint64_t id, uint64_t timeout_ms, hutch_result **out,
                       hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO(hutch_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    hutch_read_options options = {
        .size = sizeof(options),
        .flags = HUTCH_READ_FOLLOW,
        .timeout_ms = timeout_ms,
        .cancel = cancel,
        .on_output = retain_output,
        .on_missed = drop_output_before_gap,
        .user_data = result,
    };
    if (!out)
        options.flags |= HUTCH_READ_NO_STDOUT | HUTCH_READ_NO_STDERR;
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(read_output(sandbox, id, &options, HUTCH_PROCESS_IO_AT_END, &process, err));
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
    struct hutch__input input = { .bytes = bytes, .length = length, .fd = -1 };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_PROCESS_IO,
                                                         .input = &input,
                                                         .cancel = cancel };
    struct hutch__process_io parameters = { .id = id, .flags = HUTCH_PROCESS_IO_INPUT };
    if (flags & HUTCH_WRITE_CLOSE)
        parameters.flags |= HUTCH_PROCESS_IO_CLOSE;
    hutch__process_io_write(&request.parameters, &parameters);
    return send_request(sandbox, &request, NULL, err);
}
