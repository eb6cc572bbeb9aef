/* The command, its environment and its input all travel on the exec's stdin, so none is in an argv.
 * The shell reports in marks: a line that starts with a byte 1 and a random word. That word is also
 * in the command's environment, which is how its tree is found. */
#include "transport/exec_transport.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "config/values.h"
#include "transport/guest_delivery.h"

enum {
    /* Each is acknowledged before the next, so a blocking relay never finds the pipe full. */
    INPUT_CHUNK = 32 << 10,
    OUTPUT_CHUNK = 64 << 10,
    MARK_MAX = 64,
    NOISE_MAX = 1024,
    SLICE_MS = 200,
    RELAY_EXIT_MS = 20,
    SIGNAL_KILL = 9,
};

#define MARKED "marked() { grep -ls \"HUTCH_JOB=$1\" /proc/[0-9]*/environ | cut -d/ -f3; }\n"
/* No fork outruns a signal to the group. The wrapper's own shells ignore this one. */
#define REAP                                                                                       \
    MARKED                                                                                         \
    "reap() { kill -VTALRM -$2; while p=$(marked $1); [ -n \"$p\" ]; do kill -9 $p; done; }\n"

/* The time at which the container's first process started differs for each boot. */
#define BOOT_ID "read -r hutch_boot </proc/1/stat; set -- ${hutch_boot##*) }; hutch_boot=${20}\n"

/* Three stages: a timer, the input, and the command. The outer cats keep the exec open for as long
 * as children hold its output, and the last until the host has read all of it. A stop announces
 * itself with URG, which other processes ignore by default. */
static const char wrapper[] = REAP
    "say() { printf '\\001%s%s\\n' $hutch_job \"$1\"; }\n"
    "trap '' VTALRM TERM INT HUP\n"
    "exec 3<&0 6>&2 2>/dev/null\n"
    "hutch_sh=$(command -v sh)\n"
    "enter || { say cwd >&6; exit; }\n" BOOT_ID "say \"ready $$ $hutch_boot\" >&6\n"
    "read -r hutch_n || exit\n"
    "{ {\n"
    "  { sh -c 'echo $$; exec sleep $0' $hutch_seconds && reap $hutch_job $$; } 4>&- 5>&- |\n"
    "  { read -r hutch_n; sh -c 'echo $0 $PPID' $hutch_n; exec <&3\n"
    "    while read -r hutch_n && [ $hutch_n != 0 ] && head -c $hutch_n; do say more >&5; done\n"
    "    exec >/dev/null; cat; (reap $hutch_job $$ &); } 4>&- |\n"
    "  { read -r hutch_timer hutch_input; hutch_stop=; trap 'hutch_stop=\" stopped\"' URG\n"
    "    (trap - VTALRM TERM INT HUP; run) >&4 2>&5 3<&- 4>&- 5>&- 6>&-; hutch_n=$?\n"
    "    kill -9 $hutch_input; hutch_n=$hutch_n$hutch_stop\n"
    "    kill -9 $hutch_timer || { reap $hutch_job $$; hutch_n=timeout; }\n"
    "    say \"end $hutch_n\" >&4; say \"end $hutch_n\" >&5; }\n"
    "} 5>&1 | cat >&6; } 4>&1 | cat\n"
    "exec cat >/dev/null\n";

/* Only a directory that is missing, or that the engine has just made: never one on a volume. */
static const char give_workdir[] = "[ ! -d \"$1\" ] || [ \"$(stat -c %d:%u:%a \"$1\")$(ls -A "
                                   "\"$1\")\" = $(stat -c %d /):0:755 ] || exit 0\n"
                                   "mkdir -p \"$1\" && { chown $2 \"$1\"; :; }";

/* Stops the container when its input ends. */
static const char tether_script[] = "cat; kill 1 -1";

struct channel {
    struct hutch__buf unread;
    bool ended;
};

struct run {
    const struct hutch__call *call;
    const struct hutch__container *container;
    struct hutch__request *request;
    struct hutch__exec_body body;
    struct hutch__hex job;
    struct hutch__child relay;
    struct hutch__buf unsent;
    struct hutch__buf noise; /* what the engine printed before the command began */
    struct channel channels[2];
    struct hutch__input input;
    struct hutch__exit exit;
    uint64_t boot_id;
    long group; /* 0 until the command has been told to begin */
    bool wants_input;
    bool bad_cwd;
};

static void run_clear(struct run *run)
{
    hutch__child_end(&run->relay, run->relay.pid ? RELAY_EXIT_MS : 0);
    hutch__buf_clear(&run->unsent);
    hutch__buf_clear(&run->noise);
    hutch__buf_clear(&run->channels[0].unread);
    hutch__buf_clear(&run->channels[1].unread);
}

static int shell(const struct hutch__call *call, const struct hutch__container *container,
                 const char *user, const char *script, const char *first, const char *second,
                 hutch_error **err)
{
    const char *argv[] = { "sh", "-c", script, "sh", first, second, NULL };
    return hutch__run_inside(call, container, user,
                             (struct hutch__subprocess){ "sh in the container", argv }, err);
}

int hutch__exec_transport_prepare(const struct hutch__call *call,
                                  const struct hutch__container *container, unsigned flags,
                                  struct hutch__child *tether, hutch_error **err)
{
    const char *workdir = hutch__json_string(call->options, "workingDir");
    bool settles = flags & HUTCH_CONNECT_BOOT && !hutch__main_process_idles(call->options);
    HUTCH_AUTO_BUF struct hutch__buf owner = { 0 };
    const char *argv[] = {
        "sh",
        "-c",
        "sleep $2; mkdir -p \"$1\" 2>&-; [ -w \"$1\" ] || printf %s $(id -u):$(id -g)",
        "sh",
        workdir,
        settles ? "0.25" : "0",
        NULL
    };
    HUTCH_TRY(hutch__run_inside(
        call, container, NULL,
        (struct hutch__subprocess){ "sh in the container", argv, .output = &owner }, err));
    if (flags & HUTCH_CONNECT_CREATED &&
        hutch__text_matches(hutch__buf_text(&owner), "[0-9]+:[0-9]+"))
        HUTCH_TRY(shell(call, container, "0:0", give_workdir, workdir, owner.data, err));
    if (!(flags & HUTCH_CONNECT_OWNED))
        return 0;
    return call->engine->exec(call, container, NULL,
                              (const char *[]){ "sh", "-c", tether_script, NULL }, tether, err);
}

void hutch__exec_transport_disown(const struct hutch__call *call,
                                  const struct hutch__container *container)
{
    /* A tether is known by its whole command line. */
    shell(call, container, NULL,
          "for f in $(grep -ls \"$1\" /proc/[0-9]*/cmdline); do\n"
          "  [ \"$(tr '\\0' ' ' <$f)\" != \"sh -c $1 \" ] || kill -9 $(echo $f | cut -d/ -f3)\n"
          "done",
          tether_script, NULL, NULL);
}

void hutch__exec_transport_terminate(const struct hutch__call *call,
                                     const struct hutch__container *container)
{
    shell(call, container, NULL,
          MARKED "p=$(marked); [ -n \"$p\" ] || exit; kill -URG -1; kill $p\n"
                 "for i in $(seq 18); do sleep 0.1; [ -n \"$(marked)\" ] || break; done",
          NULL, NULL, NULL);
}

uint64_t hutch__exec_transport_boot_id(const struct hutch__call *call,
                                       const struct hutch__container *container)
{
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    const char *argv[] = { "sh", "-c", BOOT_ID "echo $hutch_boot", NULL };
    struct hutch__subprocess process = { "sh in the container", argv, .output = &output };
    if (hutch__run_inside(call, container, NULL, process, NULL) < 0)
        return 0;
    return strtoull(hutch__buf_text(&output), NULL, 10);
}

static void quote(struct hutch__buf *script, const char *text)
{
    hutch__buf_append(script, " '", 2);
    for (size_t length; *text; text += length) {
        length = *text == '\'' ? 1 : strcspn(text, "'");
        hutch__buf_append(script, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : length);
    }
    hutch__buf_append(script, "'", 1);
}

static void write_command(struct hutch__buf *script, uint32_t flags, struct hutch__strings argv)
{
    const char *first = hutch__read_string(&argv.items);
    bool is_line = flags & HUTCH_EXEC_WIRE_SHELL;
    if (is_line && strlen(first) >= HUTCH_WORD_MAX) {
        hutch__buf_printf(script, "{ printf 'exec 9<&-;%%s'");
        quote(script, first);
        hutch__buf_printf(script,
                          " | exec \"$hutch_sh\" -c '. /proc/self/fd/9' sh 9<&0 <&8 8<&-; } 8<&0");
        return;
    }
    hutch__buf_printf(script, "exec \"$hutch_sh\" -c %s", is_line ? "--" : "'\"$@\"' sh");
    quote(script, first);
    for (uint32_t i = 1; i < argv.count; i++)
        quote(script, hutch__read_string(&argv.items));
}

static int write_script(struct run *run, hutch_error **err)
{
    const struct hutch__request *request = run->request;
    struct hutch__buf *script = &run->unsent;
    struct hutch__exec_parameters parameters;
    hutch__exec_parameters_read(
        &(struct hutch__reader){ request->parameters.data, request->parameters.length },
        &parameters);
    hutch__exec_body_read(&(struct hutch__reader){ request->body.data, request->body.length },
                          &run->body);
    uint64_t ms = parameters.timeout_ms ? parameters.timeout_ms : HUTCH_DURATION_MAX_MS;
    hutch__buf_printf(script, "hutch_job=%s hutch_seconds=%llu.%03u\nenter() { cd -P",
                      run->job.text, (unsigned long long)ms / 1000, (unsigned)(ms % 1000));
    const char *cwd = run->body.cwd;
    quote(
        script,
        *cwd == '/'
            ? cwd
            : hutch__path("%s/%s", hutch__json_string(run->call->options, "workingDir"), cwd).text);
    hutch__buf_printf(script, "; }\nrun() { %sexport HUTCH_JOB=$hutch_job",
                      parameters.flags & HUTCH_EXEC_WIRE_MERGE ? "exec 2>&1; " : "");
    for (uint32_t i = 0; i < run->body.env.count; i++) {
        const char *entry = hutch__read_string(&run->body.env.items);
        if (!hutch__text_matches(hutch__path("%.*s", (int)strcspn(entry, "="), entry).text,
                                 "[A-Za-z_][A-Za-z0-9_]*"))
            return hutch__fail(
                err, HUTCH_EUNSUPPORTED,
                "the transport 'exec' can set only variables that a shell can name; rename %.*s",
                (int)HUTCH_MIN(strcspn(entry, "="), 100), entry);
        quote(script, entry);
    }
    hutch__buf_printf(script, "; ");
    write_command(script, parameters.flags, run->body.argv);
    hutch__buf_printf(script, "; }\n%s", wrapper);
    return script->failed ? hutch__fail_memory(err) : 0;
}

static void take_exit(struct run *run, const char *words)
{
    if (hutch__text_starts_with(words, "timeout")) {
        run->exit = (struct hutch__exit){ .signal = SIGNAL_KILL,
                                          .flags = HUTCH_EXIT_TIMED_OUT | HUTCH_EXIT_KILLED };
        return;
    }
    char *rest;
    run->exit.code = (uint8_t)strtol(words, &rest, 10);
    if (hutch__text_starts_with(rest, " stopped"))
        run->exit.flags = HUTCH_EXIT_KILLED | HUTCH_EXIT_STOPPED;
}

static void take_mark(struct run *run, struct channel *channel, const char *word)
{
    if (hutch__text_starts_with(word, "ready ") && !run->group) {
        char *rest;
        run->group = strtol(word + strlen("ready "), &rest, 10);
        run->boot_id = strtoull(rest, NULL, 10);
        hutch__buf_printf(&run->unsent, "go\n");
    }
    run->wants_input |=
        hutch__text_starts_with(word, "ready ") || hutch__text_starts_with(word, "more");
    run->bad_cwd |= hutch__text_starts_with(word, "cwd");
    channel->ended = hutch__text_starts_with(word, "end ");
    if (channel->ended)
        take_exit(run, word + strlen("end "));
}

/* Passes output on up to each mark, and holds back only what could be the start of one. */
static void sift(struct run *run, enum hutch__channel name)
{
    struct channel *channel = &run->channels[name == HUTCH_CHANNEL_STDERR];
    struct hutch__buf *unread = &channel->unread;
    size_t job_length = strlen(run->job.text);
    while (unread->length && !channel->ended) {
        const char *end = unread->data + unread->length;
        const char *mark = unread->data;
        while ((mark = memchr(mark, 1, (size_t)(end - mark))) &&
               memcmp(mark + 1, run->job.text, HUTCH_MIN(job_length, (size_t)(end - mark - 1))) !=
                   0)
            mark++;
        size_t length = (size_t)((mark ? mark : end) - unread->data);
        if (length && run->group)
            run->request->on_data(run->request->context, name, unread->data, length, NULL);
        else if (length)
            hutch__buf_append_tail(&run->noise, unread->data, length, NOISE_MAX);
        hutch__buf_consume(unread, length);
        const char *newline = mark ? memchr(unread->data, '\n', unread->length) : NULL;
        if (!newline && unread->length < MARK_MAX)
            return;
        if (newline)
            take_mark(run, channel, unread->data + 1 + job_length);
        hutch__buf_consume(unread, newline ? (size_t)(newline + 1 - unread->data) : MARK_MAX);
    }
}

static void receive(struct run *run, int *fd, enum hutch__channel name)
{
    struct hutch__buf *unread = &run->channels[name == HUTCH_CHANNEL_STDERR].unread;
    char *room = hutch__buf_reserve(unread, OUTPUT_CHUNK);
    ssize_t got = room ? read(*fd, room, OUTPUT_CHUNK) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        hutch__close(fd);
    if (got > 0)
        hutch__buf_commit(unread, (size_t)got);
    sift(run, name);
}

static int queue_input(struct run *run, hutch_error **err)
{
    char chunk[INPUT_CHUNK];
    struct hutch__input *input = &run->input;
    ssize_t length = input->fd < 0 ? (ssize_t)HUTCH_MIN(input->length, sizeof(chunk))
                                   : read(input->fd, chunk, sizeof(chunk));
    if (length < 0)
        return errno == EAGAIN || errno == EINTR
                   ? 0
                   : hutch__fail_errno(err,
                                       "the command was ended, because its input cannot be read");
    hutch__buf_printf(&run->unsent, "%zd\n", length);
    hutch__buf_append(&run->unsent, input->fd < 0 ? input->bytes : chunk, (size_t)length);
    if (input->fd < 0 && length) {
        input->bytes += length;
        input->length -= (size_t)length;
    }
    run->wants_input = false;
    return 0;
}

/* The descriptor on which more of a channel can come, or -1. */
static int awaited_fd(const struct run *run, enum hutch__channel name)
{
    bool is_stderr = name == HUTCH_CHANNEL_STDERR;
    if (run->channels[is_stderr].ended)
        return -1;
    return is_stderr ? run->relay.errors : run->relay.out;
}

/* Returns how long it waited, or a negative code. */
static int step(struct run *run, const hutch_cancel *cancel, hutch_error **err)
{
    if (run->wants_input && run->input.fd < 0)
        HUTCH_TRY(queue_input(run, err));
    struct pollfd fds[] = {
        { .fd = awaited_fd(run, HUTCH_CHANNEL_STDOUT), .events = POLLIN },
        { .fd = awaited_fd(run, HUTCH_CHANNEL_STDERR), .events = POLLIN },
        { .fd = run->unsent.length ? run->relay.in : -1, .events = POLLOUT },
        { .fd = run->wants_input ? run->input.fd : -1, .events = POLLIN },
        { .fd = hutch__cancel_fd(cancel), .events = POLLIN },
    };
    uint64_t began = hutch__now_ms();
    poll(fds, HUTCH_COUNT(fds), SLICE_MS);
    uint64_t waited = hutch__now_ms() - began;
    if (fds[0].revents)
        receive(run, &run->relay.out, HUTCH_CHANNEL_STDOUT);
    if (fds[1].revents)
        receive(run, &run->relay.errors, HUTCH_CHANNEL_STDERR);
    ssize_t sent = fds[2].revents
                       ? send(run->relay.in, run->unsent.data, run->unsent.length, MSG_NOSIGNAL)
                       : 0;
    hutch__buf_consume(&run->unsent, sent >= 0         ? (size_t)sent
                                     : errno == EAGAIN ? 0
                                                       : run->unsent.length);
    if (fds[3].revents)
        HUTCH_TRY(queue_input(run, err));
    return run->unsent.failed ? hutch__fail_memory(err) : (int)HUTCH_MIN(waited, SLICE_MS);
}

static void reap(const struct run *run)
{
    shell(run->call, run->container, *run->body.user ? run->body.user : NULL, REAP "reap $1 $2",
          run->job.text, hutch__path("%ld", run->group > 1 ? run->group : INT_MAX).text, NULL);
}

static int explain_no_start(struct run *run, hutch_error **err)
{
    if (run->bad_cwd)
        return hutch__fail(err, HUTCH_EINVALID,
                           "cannot enter the directory '%.300s'; create it, or give another cwd",
                           *run->body.cwd ? run->body.cwd
                                          : hutch__json_string(run->call->options, "workingDir"));
    HUTCH_AUTO_CONTAINER(now);
    HUTCH_TRY(run->call->engine->find(run->call, run->container->name, &now, err));
    run->request->may_repeat = !now.running || strcmp(now.id, run->container->id) != 0;
    const char *noise = hutch__buf_text(&run->noise);
    int code = *run->body.user ? HUTCH_EINVALID : HUTCH_EENGINE_FAILED;
    return hutch__fail(err, run->request->may_repeat ? HUTCH_ELINK_LOST : code,
                       "the command could not begin: %.*s", (int)strcspn(noise, "\r\n"), noise);
}

static int follow(struct run *run, hutch_error **err)
{
    const struct hutch__request *request = run->request;
    const hutch_cancel *cancel = request->cancel;
    int64_t patience_ms = (int64_t)run->call->timeout_ms;
    while (!run->channels[0].ended || !run->channels[1].ended) {
        bool had_begun = run->group;
        if (!had_begun)
            HUTCH_TRY(hutch__cancel_check(cancel, err));
        if (awaited_fd(run, HUTCH_CHANNEL_STDOUT) < 0 && awaited_fd(run, HUTCH_CHANNEL_STDERR) < 0)
            return had_begun ? hutch__fail(err, HUTCH_ELINK_LOST, "the engine's exec ended early")
                             : explain_no_start(run, err);
        if (had_begun && hutch_cancel_triggered(cancel)) {
            cancel = NULL;
            reap(run);
            patience_ms = (int64_t)request->grace_ms;
        }
        int waited = step(run, cancel, err);
        HUTCH_TRY(waited);
        patience_ms -= waited;
        if (run->group && !had_begun)
            patience_ms =
                request->limit_ms ? (int64_t)(request->limit_ms + request->grace_ms) : INT64_MAX;
        if (patience_ms < 0)
            return hutch__fail(err, HUTCH_EDEADLINE, "the engine's exec missed its deadline");
    }
    if (cancel != request->cancel && run->exit.code > 128)
        run->exit = (struct hutch__exit){ .signal = SIGNAL_KILL, .flags = HUTCH_EXIT_KILLED };
    return 0;
}

int hutch__exec_transport_exchange(const struct hutch__call *call,
                                   const struct hutch__container *container,
                                   struct hutch__request *request, uint64_t *boot_id,
                                   hutch_error **err)
{
    HUTCH_CLEANUP(run_clear)
    struct run run = { call, container, request, .relay = HUTCH_NO_CHILD, .input.fd = -1 };
    if (request->input)
        run.input = *request->input;
    request->may_repeat = false;
    HUTCH_TRY(hutch__random_hex(&run.job, 24, err));
    HUTCH_TRY(write_script(&run, err));
    struct hutch__path loader = hutch__path("eval \"$(head -c %zu)\"", run.unsent.length);
    HUTCH_TRY(call->engine->exec(call, container, *run.body.user ? run.body.user : NULL,
                                 (const char *[]){ "sh", "-c", loader.text, NULL }, &run.relay,
                                 err));
    int r = follow(&run, err);
    *boot_id = run.boot_id;
    if (r < 0 && r != HUTCH_EDEADLINE && run.group)
        reap(&run);
    hutch__buf_clear(&request->answer);
    hutch__exit_write(&request->answer, &run.exit);
    return r;
}
