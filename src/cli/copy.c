/* cp. */
#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/relay.h"
#include "cli/terminal.h"

enum {
    PROGRESS_EVERY_MS = 100,
    SKIPPED_LISTED_MAX = 1000,
};

struct copy {
    struct relay relay;
    uint64_t bytes;
    uint64_t shown_at_ms;
    json_t *skipped;
    int read_failure; /* an errno value */
};

static void copy_clear(struct copy *copy)
{
    json_decref(copy->skipped);
}

static void note_progress(void *user_data, const char *path, uint64_t bytes)
{
    struct copy *copy = user_data;
    copy->bytes = bytes;
    uint64_t now = hutch__now_ms();
    if (now - copy->shown_at_ms < PROGRESS_EVERY_MS)
        return;
    copy->shown_at_ms = now;
    progress_show(NULL, path, bytes);
}

static void note_skipped(void *user_data, const char *path)
{
    struct copy *copy = user_data;
    notice("warning: '%s' is a FIFO, socket or device, and was left out", path);
    if (json_array_size(copy->skipped) < SKIPPED_LISTED_MAX)
        collect(&copy->skipped, hutch__json_text(path, strlen(path)));
}

static void to_stdout(void *user_data, const void *bytes, size_t length)
{
    relay_output(&((struct copy *)user_data)->relay, HUTCH_STDOUT, bytes, length);
}

static int64_t from_stdin(void *user_data, void *buffer, size_t size)
{
    struct copy *copy = user_data;
    ssize_t got = stdin_read(buffer, size, copy->relay.cancel);
    if (hutch_cancel_triggered(copy->relay.cancel))
        return -1;
    copy->read_failure = got < 0 ? errno : 0;
    note_progress(copy, "stdin", copy->bytes + (got > 0 ? (uint64_t)got : 0));
    return got;
}

/* The colon of ID:PATH. A path that starts with a slash or a dot is the host's, whatever follows.
 */
static const char *find_colon(const char *operand)
{
    return strchr("/.:", *operand) ? NULL : strchr(operand, ':');
}

static int transfer(hutch_sandbox *sandbox, bool inward, const char *host_path, const char *path,
                    hutch_file_options options, hutch_error **err)
{
    struct copy *copy = options.user_data;
    if (strcmp(host_path, "-") != 0) {
        options.on_progress = note_progress;
        options.on_skipped = note_skipped;
        return inward ? hutch_file_copy_in(sandbox, host_path, path, &options, err)
                      : hutch_file_copy_out(sandbox, path, host_path, &options, err);
    }
    if (!inward)
        return relay_outcome(&copy->relay, hutch_file_read(sandbox, path, to_stdout, &options, err),
                             err);
    int r = hutch_file_write_from(sandbox, path, from_stdin, &options, err);
    errno = copy->read_failure;
    return errno ? hutch__fail_errno(err, "nothing was written, because stdin cannot be read") : r;
}

int verb_cp(const struct invocation *call, hutch_error **err)
{
    bool inward = find_colon(call->operands[1]);
    if (inward == (find_colon(call->operands[0]) != NULL))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "exactly one side must be ID:PATH; put ./ before a path of the host that has a colon");
    const char *host_path = call->operands[!inward];
    const char *inside = call->operands[inward];
    const char *colon = strchr(inside, ':');
    if (colon[1] == '~' && (!colon[2] || colon[2] == '/'))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "no shell reads the path in the sandbox, so ~ is not its home; write the whole path");
    if (call->json && !inward && strcmp(host_path, "-") == 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file and --json would share stdout; leave one out");
    HUTCH_AUTO_FREE char *id = strndup(inside, (size_t)(colon - inside));
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(id ? sandbox_from_id(call, id, &sandbox, err) : hutch__fail_memory(err));
    HUTCH_CLEANUP(copy_clear)
    struct copy copy = { { call->cancel },
                         .shown_at_ms = hutch__now_ms(),
                         .skipped = json_array() };
    int r = transfer(sandbox, inward, host_path, colon[1] ? colon + 1 : ".",
                     (hutch_file_options){ sizeof(hutch_file_options), .user = call->user,
                                           .cancel = call->cancel, .user_data = &copy },
                     err);
    if (r != 0 || !call->json)
        return r;
    return print_json(json_pack("{sIsO}", "bytes", (json_int_t)copy.bytes, "skipped", copy.skipped),
                      err);
}
