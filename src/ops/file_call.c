#include "ops/file_call.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/path.h"
#include "base/sized.h"
#include "ops/command.h"
#include "ops/step.h"

enum { MESSAGE_MAX = 1000 };

struct worker_run {
    const struct hutch__file_call *call;
    struct hutch__buf message; /* the worker's stderr, which says why it failed */
};

/* Returns the name of an option that is set but is not in `allowed`, or NULL. */
static const char *find_disallowed_option(const hutch_file_options *options, unsigned allowed)
{
    static const struct {
        unsigned flag;
        const char *name;
    } flags[] = {
        { HUTCH_FILE_RECURSIVE, "HUTCH_FILE_RECURSIVE" },
        { HUTCH_FILE_NO_FOLLOW, "HUTCH_FILE_NO_FOLLOW" },
        { HUTCH_FILE_APPEND, "HUTCH_FILE_APPEND" },
        { HUTCH_FILE_NO_REPLACE, "HUTCH_FILE_NO_REPLACE" },
        { HUTCH_FILE_IF_UNMODIFIED, "HUTCH_FILE_IF_UNMODIFIED" },
    };
    /* An append replaces nothing, so it has no use for a condition or a mode. */
    if (options->flags & HUTCH_FILE_APPEND)
        allowed &= ~(HUTCH_FILE_CONDITIONS | HUTCH_TAKES_MODE);
    for (size_t i = 0; i < HUTCH_COUNT(flags); i++) {
        if (options->flags & flags[i].flag && !(allowed & flags[i].flag))
            return flags[i].name;
    }
    if (options->expected_modified_ms && !(options->flags & HUTCH_FILE_IF_UNMODIFIED))
        return "expected_modified_ms without HUTCH_FILE_IF_UNMODIFIED";
    if ((options->offset || options->length) && !(allowed & HUTCH_TAKES_RANGE))
        return options->offset ? "offset" : "length";
    if ((options->on_progress || options->on_skipped) && !(allowed & HUTCH_TAKES_PROGRESS))
        return options->on_progress ? "on_progress" : "on_skipped";
    if (options->mode && !(allowed & HUTCH_TAKES_MODE))
        return "mode";
    return NULL;
}

int hutch__file_call_init(struct hutch__file_call *call, const hutch_file_options *options,
                          unsigned allowed, hutch_error **err)
{
    *call = (struct hutch__file_call){ 0 };
    HUTCH_TRY(hutch__sized_copy(&call->options, sizeof(call->options), options, err));
    options = &call->options;
    HUTCH_TRY(hutch__flags_check(options->flags,
                                 HUTCH_FILE_RECURSIVE | HUTCH_FILE_NO_FOLLOW | HUTCH_FILE_APPEND |
                                     HUTCH_FILE_CONDITIONS,
                                 err));
    const char *disallowed = find_disallowed_option(options, allowed);
    if (disallowed)
        return hutch__fail(err, HUTCH_EINVALID,
                           "this file operation has no use for %s; leave it out", disallowed);
    if (options->mode > 07777 && options->mode != HUTCH_MODE_NONE)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the mode has more than permission bits; give one up to 07777");
    return hutch__user_check(options->user, err);
}

int hutch__file_path_check(const char *path, hutch_error **err)
{
    if (!path || !*path)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "a path is empty; write . for the working directory");
    if (strlen(path) >= HUTCH_LINUX_PATH_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "a path is 4096 bytes or more; shorten it");
    return 0;
}

bool hutch__file_path_is_home(const char *path)
{
    const char *rest = path ? hutch__path_after_home(path) : NULL;
    return rest && !rest[strspn(rest, "/")];
}

static int produce_input(void *context, struct hutch__buf *piece, hutch_error **err)
{
    const struct hutch__file_call *call = ((struct worker_run *)context)->call;
    HUTCH_TRY(hutch__cancel_check(call->options.cancel, err));
    return call->produce(call->context, piece, err);
}

static int consume_output(void *context, enum hutch__channel channel, const char *bytes,
                          size_t length, hutch_error **err)
{
    struct worker_run *run = context;
    const struct hutch__file_call *call = run->call;
    if (channel == HUTCH_CHANNEL_STDERR)
        hutch__buf_append_tail(&run->message, bytes, length, MESSAGE_MAX);
    if (channel != HUTCH_CHANNEL_STDOUT || !call->consume)
        return 0;
    HUTCH_TRY(hutch__cancel_check(call->options.cancel, err));
    return call->consume(call->context, bytes, length, err);
}

/* The worker's exit code is an enum hutch__failure, or 0 after a success. */
static int check_worker_exit(const struct worker_run *run, struct hutch__reader answer,
                             hutch_error **err)
{
    struct hutch__exit exit;
    if (!hutch__exit_read(&answer, &exit))
        return hutch__fail_bad_answer(err);
    if (!exit.code && !exit.signal)
        return 0;
    HUTCH_TRY(hutch__cancel_check(run->call->options.cancel, err));
    if (exit.flags & HUTCH_EXIT_TIMED_OUT)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "the file operation did not finish within its timeout");
    if (exit.flags & HUTCH_EXIT_OOM)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the sandbox ran out of memory during a file operation; raise `memory`");
    if (exit.signal || exit.code == HUTCH_FAILURE_CANCELLED)
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "a stop or a kill in the sandbox ended the file operation; try again");
    const char *why = hutch__buf_text(&run->message);
    if (!*why)
        why = "the guest refused the file operation, and did not say why";
    hutch_reason reason = hutch__reason_read(&answer);
    return hutch__fail_because(err, hutch__failure_code(exit.code), reason, "%s", why);
}

static void worker_run_clear(struct worker_run *run)
{
    hutch__buf_clear(&run->message);
}

/* The worker gets the HOME of `execEnv`, so that "~" means the same to it as to a command. */
static int write_body(const hutch_sandbox *sandbox, struct hutch__request *request, const char *cwd,
                      const char *user, const char *const *words, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf home = { 0 };
    for (size_t i = 0; i < sandbox->spec->exec_env.count; i++) {
        const struct hutch__pair *variable = &sandbox->spec->exec_env.items[i];
        if (strcmp(variable->name, "HOME") == 0)
            hutch__buf_printf(&home, "HOME=%s", variable->value);
    }
    if (home.failed)
        return hutch__fail_memory(err);
    const char *const env[] = { home.data, NULL };
    return hutch__command_write_body(sandbox, request, cwd, user, words, env, err);
}

static void record_step(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                        const char *const *words)
{
    const char *name[4] = { call->step_verb, words[1] };
    if (call->has_two_paths)
        name[2] = words[2];
    if (call->host_source) {
        name[1] = call->host_source;
        name[2] = words[1];
    }
    hutch__step_record_command(sandbox, NULL, name);
}

int hutch__file_call_run(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                         const char *const *words, hutch_error **err)
{
    /* If the operation has only one path, `other_path` is that same path. */
    const char *other_path = words[call->has_two_paths ? 2 : 1];
    HUTCH_TRY(hutch__file_path_check(words[1], err));
    HUTCH_TRY(hutch__file_path_check(other_path, err));
    HUTCH_CLEANUP(worker_run_clear) struct worker_run run = { .call = call };
    struct hutch__input input = { .fd = -1, .produce = produce_input };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_FILE,
                                                         .input = call->produce ? &input : NULL,
                                                         .cancel = call->options.cancel,
                                                         .on_data = consume_output,
                                                         .context = &run };
    struct hutch__exec_parameters parameters = {
        .flags = call->produce ? HUTCH_EXEC_WIRE_STDIN : 0,
        .timeout_ms = call->timeout_ms,
    };
    if (hutch__path_after_home(words[1]) || hutch__path_after_home(other_path))
        parameters.flags |= HUTCH_EXEC_WIRE_HOME;
    hutch__exec_parameters_write(&request.parameters, &parameters);
    /* Without a relative path the worker starts in /, so it works even if workingDir is gone. */
    const char *cwd =
        hutch__path_is_relative(words[1]) || hutch__path_is_relative(other_path) ? NULL : "/";
    HUTCH_TRY(write_body(sandbox, &request, cwd, call->options.user, words, err));
    struct hutch__dispatch dispatch = {
        .guest_feature = "a file operation",
        .advice_if_lost = "the file operation may not have happened; try it again",
    };
    int r = hutch__dispatch(sandbox, &request, &dispatch, err);
    /* An operation that fails may still have done a part of its work. */
    if (call->step_verb && dispatch.may_have_run)
        record_step(sandbox, call, words);
    HUTCH_TRY(r);
    return check_worker_exit(&run, hutch__request_answer(&request), err);
}

struct hutch__decimal hutch__decimal(uint64_t value)
{
    struct hutch__decimal decimal;
    snprintf(decimal.text, sizeof(decimal.text), "%" PRIu64, value);
    return decimal;
}

struct frame_stream {
    bool (*take)(void *context, struct hutch__frame *frame);
    void *context;
    struct hutch__buf pending; /* the start of a frame whose rest has not arrived */
};

static void frame_stream_clear(struct frame_stream *stream)
{
    hutch__buf_clear(&stream->pending);
}

static int consume_frames(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct frame_stream *stream = context;
    struct hutch__buf *pending = &stream->pending;
    hutch__buf_append(pending, bytes, length);
    if (pending->failed)
        return hutch__fail_memory(err);
    struct hutch__reader in = { .next = pending->data, .left = pending->length };
    for (;;) {
        struct hutch__frame frame;
        enum hutch__parse parsed = hutch__frame_read(&in, &frame);
        if (parsed == HUTCH_PARSE_INCOMPLETE)
            break;
        if (parsed != HUTCH_PARSE_OK || !stream->take(stream->context, &frame))
            return hutch__fail_bad_answer(err);
    }
    hutch__buf_consume(pending, pending->length - in.left);
    return 0;
}

int hutch__file_call_read_frames(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                                 const char *const *words,
                                 bool (*take)(void *context, struct hutch__frame *frame),
                                 hutch_error **err)
{
    HUTCH_CLEANUP(frame_stream_clear)
    struct frame_stream stream = { .take = take, .context = call->context };
    struct hutch__file_call with_output = *call;
    with_output.consume = consume_frames;
    with_output.context = &stream;
    HUTCH_TRY(hutch__file_call_run(sandbox, &with_output, words, err));
    return stream.pending.length ? hutch__fail_bad_answer(err) : 0;
}

hutch_file hutch__file_from_entry(const struct hutch__entry *entry)
{
    return (hutch_file){
        .name = entry->name,
        .link_target = entry->kind == HUTCH_ENTRY_LINK ? entry->target : NULL,
        .size_bytes = entry->size,
        .modified_s = entry->modified_s,
        .modified_ns = entry->modified_ns,
        .mode = entry->mode & 07777,
        .uid = entry->uid,
        .gid = entry->gid,
        .type = (hutch_file_type)entry->kind,
    };
}
