/* The verbs that act on existing background processes: ps, logs, attach, wait, kill and release. */
#include <inttypes.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/verbs/verbs.h"

enum { DETACH_KEY = ']' & 0x1f }; /* Ctrl-] */

/* The process that the operands ID and PID name. */
struct target {
    hutch_sandbox *sandbox;
    uint64_t id; /* the operand PID */
};

static void target_clear(struct target *target)
{
    hutch_sandbox_free(target->sandbox);
}

#define AUTO_TARGET HUTCH_CLEANUP(target_clear) struct target

static int target_find(const struct invocation *call, struct target *target, hutch_error **err)
{
    if (!hutch__text_consists_of(call->operands[1], HUTCH_DIGITS, 1, 19))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "'%.100s' is not a process id; give one that `hutch spawn` or `hutch ps` printed",
            call->operands[1]);
    target->id = strtoull(call->operands[1], NULL, 10);
    return sandbox_from_operand(call, &target->sandbox, err);
}

static void add_json_object(void *list, const hutch_process *process)
{
    hutch__json_append(list, process_json(process));
}

static json_t *status_text(const hutch_result *result)
{
    if (!result)
        return json_string("running");
    const char *how = "exited";
    if (hutch_result_oom_killed(result))
        how = "out of memory";
    else if (hutch_result_timed_out(result))
        how = "timed out";
    else if (hutch_result_killed(result))
        how = "killed";
    return json_sprintf("%s (%d)", how, hutch_result_exit_code(result));
}

static void add_table_row(void *rows, const hutch_process *process)
{
    json_auto_t *fields = process_json(process);
    hutch__json_append(
        rows, json_pack("[OoOO]", json_object_get(fields, "pid"), status_text(process->result),
                        json_object_get(fields, "startedAt"), json_object_get(fields, "command")));
}

int verb_ps(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    if (call->json) {
        json_auto_t *objects = json_array();
        HUTCH_TRY(hutch_process_list(sandbox, add_json_object, &objects, call->cancel, err));
        return print_json(HUTCH_TAKE(objects), err);
    }
    json_auto_t *rows = json_pack("[[ssss]]", "PID", "STATUS", "STARTED", "COMMAND");
    HUTCH_TRY(hutch_process_list(sandbox, add_table_row, &rows, call->cancel, err));
    return print_table(HUTCH_TAKE(rows), err);
}

static void report_missed(void *relay, hutch_stream stream, uint64_t length)
{
    (void)relay;
    notice("%" PRIu64 " bytes of %s were dropped here; `hutch spawn --retain` keeps more", length,
           stream == HUTCH_STDERR ? "stderr" : "stdout");
}

/* With --json, output is collected before it is printed. An excerpt holds the output of stdout or
 * stderr since its last gap. A gap is output that the sandbox dropped before it could be read. */
struct excerpt {
    struct hutch__buf bytes;
    uint64_t end; /* the stream offset just past the last byte */
};

struct excerpts {
    struct excerpt out;
    struct excerpt err;
};

static void excerpts_clear(struct excerpts *excerpts)
{
    hutch__buf_clear(&excerpts->out.bytes);
    hutch__buf_clear(&excerpts->err.bytes);
}

static struct excerpt *excerpt_of(struct excerpts *excerpts, hutch_stream stream)
{
    return stream == HUTCH_STDERR ? &excerpts->err : &excerpts->out;
}

static void excerpt_append(void *excerpts, hutch_stream stream, const void *bytes, size_t length)
{
    struct excerpt *excerpt = excerpt_of(excerpts, stream);
    hutch__buf_append_tail(&excerpt->bytes, bytes, length, HUTCH_RETAIN_MAX);
    excerpt->end += length;
}

static void excerpt_skip_gap(void *excerpts, hutch_stream stream, uint64_t length)
{
    struct excerpt *excerpt = excerpt_of(excerpts, stream);
    hutch__buf_consume(&excerpt->bytes, excerpt->bytes.length);
    excerpt->end += length;
}

/* Removes an incomplete UTF-8 character from the end, so that a later read that starts at
 * `excerpt->end` gets it whole. */
static void excerpt_drop_partial_character(struct excerpt *excerpt)
{
    size_t count = hutch__text_incomplete_length(excerpt->bytes.data, excerpt->bytes.length);
    excerpt->bytes.length -= count;
    excerpt->end -= count;
}

/* For the name "stdout", this adds the fields stdout, stdoutOffset and stdoutNextOffset. */
static int add_excerpt_fields(json_t *fields, const char *name, const struct excerpt *excerpt,
                              hutch_error **err)
{
    const struct hutch__buf *bytes = &excerpt->bytes;
    if (bytes->failed)
        return hutch__fail_memory(err);
    json_t *text = hutch__json_text(hutch__buf_text(bytes), bytes->length);
    json_int_t start = (json_int_t)(excerpt->end - bytes->length);
    json_t *added = json_pack("{so s+I s+I}", name, text, name, "Offset", start, name, "NextOffset",
                              (json_int_t)excerpt->end);
    return json_object_update_new(fields, added) < 0 ? hutch__fail_memory(err) : 0;
}

static int read_as_json(const struct target *target, hutch_read_options options,
                        hutch_process **out, hutch_error **err)
{
    HUTCH_CLEANUP(excerpts_clear)
    struct excerpts excerpts = { .out.end = options.stdout_offset,
                                 .err.end = options.stderr_offset };
    options.on_output = excerpt_append;
    options.on_missed = excerpt_skip_gap;
    options.user_data = &excerpts;
    HUTCH_TRY(hutch_process_read(target->sandbox, target->id, &options, out, err));
    bool is_running = !(*out)->result;
    if (is_running) {
        excerpt_drop_partial_character(&excerpts.out);
        excerpt_drop_partial_character(&excerpts.err);
    }
    json_auto_t *fields = process_json(*out);
    HUTCH_TRY(add_excerpt_fields(fields, "stdout", &excerpts.out, err));
    HUTCH_TRY(add_excerpt_fields(fields, "stderr", &excerpts.err, err));
    return print_json(HUTCH_TAKE(fields), err);
}

/* Prints the process's output. Returns 0, a negative hutch_code, or the exit code 128 + SIGPIPE if
 * hutch's own output is a broken pipe. */
static int show_output(const struct invocation *call, const struct target *target,
                       hutch_read_options options, hutch_process **out, hutch_error **err)
{
    options.size = sizeof(options);
    options.cancel = call->cancel;
    if (call->json)
        return read_as_json(target, options, out, err);
    struct relay relay = { .cancel = call->cancel };
    options.on_output = relay_output;
    options.on_missed = report_missed;
    options.user_data = &relay;
    return relay_outcome(&relay,
                         hutch_process_read(target->sandbox, target->id, &options, out, err), err);
}

int verb_logs(const struct invocation *call, hutch_error **err)
{
    AUTO_TARGET target = { 0 };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(target_find(call, &target, err));
    return show_output(call, &target,
                       (hutch_read_options){ .flags = call->follow ? HUTCH_READ_FOLLOW : 0,
                                             .stdout_offset = call->stdout_offset,
                                             .stderr_offset = call->stderr_offset },
                       &process, err);
}

/* Tells the user if a stop of the sandbox ended the process, and returns the process's exit
 * code. */
static int report_ending(const struct invocation *call, const hutch_result *result)
{
    if (!call->json && hutch_result_stopped(result))
        notice(STOPPED_NOTICE);
    return hutch_result_exit_code(result);
}

int verb_attach(const struct invocation *call, hutch_error **err)
{
    AUTO_TARGET target = { 0 };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    HUTCH_TRY(target_find(call, &target, err));
    HUTCH_TRY(hutch_process_get(target.sandbox, target.id, 0, &process, call->cancel, err));
    if (!process->stdin_open && stdin_has_data())
        return hutch__fail(err, HUTCH_ECLOSED,
                           "process %" PRIu64 " takes no more input; `hutch logs` shows its output",
                           target.id);
    if (!process->stdin_open && !process->result)
        notice("the stdin of process %" PRIu64 " is closed, so this only follows its output",
               target.id);
    if (process->has_terminal && isatty(STDIN_FILENO) && !call->json) {
        HUTCH_TRY(console_new_terminal(&terminal, err));
        HUTCH_TRY(console_attach(terminal, !process->result, err));
    }
    hutch_process_free(HUTCH_TAKE(process));
    int r = show_output(call, &target,
                        (hutch_read_options){ .flags = HUTCH_READ_FOLLOW | HUTCH_READ_STDIN_FD,
                                              .detach_key = terminal ? DETACH_KEY : 0,
                                              .terminal = terminal },
                        &process, err);
    bool ended = r == 0 && process->result;
    console_detach(!ended || hutch_result_signal(process->result));
    if (ended)
        return report_ending(call, process->result);
    /* The detach key cancels the read without triggering call->cancel, which a signal would do. */
    bool has_detached = r == HUTCH_ECANCELLED && !hutch_cancel_triggered(call->cancel);
    if (!has_detached)
        return r;
    hutch__error_clear(err);
    hutch__write_all(STDERR_FILENO, "\n", 1);
    notice("detached; process %" PRIu64 " is still running", target.id);
    return 0;
}

int verb_wait(const struct invocation *call, hutch_error **err)
{
    AUTO_TARGET target = { 0 };
    HUTCH_TRY(target_find(call, &target, err));
    if (call->json) {
        HUTCH_AUTO(hutch_result) result = NULL;
        HUTCH_TRY(hutch_process_wait(target.sandbox, target.id, call->timeout_ms, &result,
                                     call->cancel, err));
        HUTCH_TRY(print_result_as_json(target.sandbox, result, err));
        return hutch_result_exit_code(result);
    }
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(show_output(call, &target,
                          (hutch_read_options){ .flags = HUTCH_READ_FOLLOW | HUTCH_READ_NO_STDOUT |
                                                         HUTCH_READ_NO_STDERR,
                                                .timeout_ms = call->timeout_ms },
                          &process, err));
    return report_ending(call, process->result);
}

int verb_kill(const struct invocation *call, hutch_error **err)
{
    AUTO_TARGET target = { 0 };
    bool was_running;
    HUTCH_TRY(target_find(call, &target, err));
    HUTCH_TRY(hutch_process_kill(target.sandbox, target.id, call->signal, &was_running,
                                 call->cancel, err));
    if (call->json)
        return print_json(json_pack("{sssb}", "pid", call->operands[1], "wasRunning", was_running),
                          err);
    if (!was_running)
        notice("process %" PRIu64 " had already ended", target.id);
    return 0;
}

int verb_release(const struct invocation *call, hutch_error **err)
{
    AUTO_TARGET target = { 0 };
    HUTCH_TRY(target_find(call, &target, err));
    HUTCH_TRY(hutch_process_release(target.sandbox, target.id, call->cancel, err));
    return call->json ? print_json(json_pack("{ss}", "pid", call->operands[1]), err) : 0;
}
