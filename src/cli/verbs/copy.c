/* The verb cp, which copies files and trees between the host and a sandbox. */
#include <string.h>

#include "base/clock.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/verbs/verbs.h"

enum {
    PROGRESS_EVERY_MS = 100,
    SKIPPED_LISTED_MAX = 1000,
};

struct copy {
    struct relay relay;
    uint64_t bytes;
    uint64_t shown_at_ms;
    json_t *skipped; /* the paths that --json lists */
    int read_errno;  /* 0 unless stdin could not be read */
};

static void copy_clear(struct copy *copy)
{
    json_decref(copy->skipped);
}

static void on_progress(void *user_data, const char *path, uint64_t bytes)
{
    struct copy *copy = user_data;
    copy->bytes = bytes;
    uint64_t now = hutch__now_ms();
    if (now - copy->shown_at_ms < PROGRESS_EVERY_MS)
        return;
    copy->shown_at_ms = now;
    progress_show(NULL, path, bytes);
}

static void on_skipped(void *user_data, const char *path)
{
    struct copy *copy = user_data;
    notice("warning: '%s' is a FIFO, socket or device, and was left out", path);
    if (json_array_size(copy->skipped) < SKIPPED_LISTED_MAX)
        hutch__json_append(&copy->skipped, hutch__json_text(path, strlen(path)));
}

static void write_to_stdout(void *user_data, const void *bytes, size_t length)
{
    struct copy *copy = user_data;
    relay_output(&copy->relay, HUTCH_STDOUT, bytes, length);
}

static int64_t read_from_stdin(void *user_data, void *buffer, size_t size)
{
    struct copy *copy = user_data;
    ssize_t got = stdin_read(buffer, size, copy->relay.cancel);
    if (hutch_cancel_triggered(copy->relay.cancel))
        return -1;
    copy->read_errno = got < 0 ? errno : 0;
    on_progress(copy, "stdin", copy->bytes + (got > 0 ? (uint64_t)got : 0));
    return got;
}

/* Returns whether the operand has the form ID:PATH. One that starts with a slash, a dot or a colon
 * is a path of the host, whatever follows. */
static bool is_sandbox_operand(const char *operand)
{
    return !strchr("/.:", *operand) && strchr(operand, ':');
}

static bool is_stdio(const char *host_path)
{
    return strcmp(host_path, "-") == 0;
}

static int copy_in(hutch_sandbox *sandbox, const char *host_path, const char *path,
                   hutch_file_options *options, hutch_error **err)
{
    if (!is_stdio(host_path))
        return hutch_file_copy_in(sandbox, host_path, path, options, err);
    const struct copy *copy = options->user_data;
    int r = hutch_file_write_from(sandbox, path, read_from_stdin, options, err);
    if (!copy->read_errno)
        return r;
    /* The library reports a failed callback as a cancel, so that error is replaced with the real
     * cause. hutch__fail_errno() takes the cause from errno. */
    errno = copy->read_errno;
    return hutch__fail_errno(err, "nothing was written, because stdin cannot be read");
}

static int copy_out(hutch_sandbox *sandbox, const char *path, const char *host_path,
                    hutch_file_options *options, hutch_error **err)
{
    if (!is_stdio(host_path))
        return hutch_file_copy_out(sandbox, path, host_path, options, err);
    const struct copy *copy = options->user_data;
    int r = hutch_file_read(sandbox, path, write_to_stdout, options, err);
    return relay_outcome(&copy->relay, r, err);
}

int verb_cp(const struct invocation *call, hutch_error **err)
{
    const char *source = call->operands[0];
    const char *destination = call->operands[1];
    bool is_copy_in = is_sandbox_operand(destination);
    if (is_copy_in == is_sandbox_operand(source))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "exactly one side must be ID:PATH; put ./ before a path of the host that has a colon");
    const char *host_path = is_copy_in ? source : destination;
    const char *id_and_path = is_copy_in ? destination : source;
    const char *colon = strchr(id_and_path, ':');
    const char *path = colon[1] ? colon + 1 : ".";
    if (call->json && !is_copy_in && is_stdio(host_path))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file and --json would share stdout; leave one out");
    HUTCH_AUTO_FREE char *id = strndup(id_and_path, (size_t)(colon - id_and_path));
    if (!id)
        return hutch__fail_memory(err);
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_id(call, id, 0, &sandbox, err));

    HUTCH_CLEANUP(copy_clear)
    struct copy copy = { .relay.cancel = call->cancel,
                         .shown_at_ms = hutch__now_ms(),
                         .skipped = json_array() };
    hutch_file_options options = {
        .size = sizeof(options), .user = call->user, .cancel = call->cancel, .user_data = &copy
    };
    if (!is_stdio(host_path)) {
        options.on_progress = on_progress;
        options.on_skipped = on_skipped;
    }
    int r = is_copy_in ? copy_in(sandbox, host_path, path, &options, err)
                       : copy_out(sandbox, path, host_path, &options, err);
    if (r != 0 || !call->json)
        return r;
    return print_json(json_pack("{sIsO}", "bytes", (json_int_t)copy.bytes, "skipped", copy.skipped),
                      err);
}
