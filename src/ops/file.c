#include "ops/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "archive/tree.h"
#include "ops/file_call.h"

#define WRITE_ALLOWED_OPTIONS (HUTCH_TAKES_MODE | HUTCH_FILE_APPEND | HUTCH_FILE_CONDITIONS)

/* Returns the mode in decimal, or an empty string to let the worker use its default. */
static struct hutch__decimal mode_argument(const struct hutch__file_call *call)
{
    uint64_t mode = call->options.mode;
    if (!mode)
        return (struct hutch__decimal){ .text = "" };
    return hutch__decimal(mode == HUTCH_MODE_NONE ? 0 : mode);
}

static const char *flag_argument(const struct hutch__file_call *call, unsigned flag)
{
    return call->options.flags & flag ? "1" : "0";
}

static int fail_without_callback(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EINVALID, "the callback is NULL; give one");
}

struct read_state {
    void (*take)(void *user_data, const void *bytes, size_t length);
    void *user_data;
    uint64_t left;
};

static int pass_bytes(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct read_state *state = context;
    /* The guest must not send more than was asked for, because that could overflow the caller's
     * buffer. */
    if (length > state->left)
        return hutch__fail_bad_answer(err);
    state->left -= length;
    state->take(state->user_data, bytes, length);
    return 0;
}

int hutch_file_read(hutch_sandbox *sandbox, const char *path,
                    void (*take)(void *user_data, const void *bytes, size_t length),
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_TAKES_RANGE, err));
    if (!take)
        return fail_without_callback(err);
    struct read_state state = { .take = take,
                                .user_data = call.options.user_data,
                                .left = call.options.length ? call.options.length : UINT64_MAX };
    call.consume = pass_bytes;
    call.context = &state;
    return hutch__file_call_run(sandbox, &call,
                                HUTCH_FILE_WORDS("read", path,
                                                 hutch__decimal(call.options.offset).text,
                                                 hutch__decimal(state.left).text),
                                err);
}

struct write_state {
    int64_t (*give)(void *user_data, void *buffer, size_t size);
    void *user_data;
    bool is_append;
    struct hutch__buf buffer;
    bool header_sent;
    bool ended;
};

static void write_state_clear(struct write_state *state)
{
    hutch__buf_clear(&state->buffer);
}

/* A write sends its content as an archive of one file, so that the guest can tell the end of the
 * content from a lost link. An append is not atomic anyway, and sends the bare bytes. */
static int produce_content(void *context, struct hutch__buf *piece, hutch_error **err)
{
    struct write_state *state = context;
    if (state->ended)
        return 0;
    if (!state->header_sent && !state->is_append) {
        state->header_sent = true;
        hutch__entry_write(
            piece, &(struct hutch__entry){ .kind = HUTCH_ENTRY_FILE, .name = "", .target = "" });
        return 0;
    }
    char *room = hutch__buf_reserve(&state->buffer, HUTCH_TREE_CHUNK);
    if (!room)
        return hutch__fail_memory(err);
    int64_t given = state->give(state->user_data, room, HUTCH_TREE_CHUNK);
    if (given < 0)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (given > HUTCH_TREE_CHUNK)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the callback gave more bytes than its buffer holds");
    state->ended = !given;
    if (state->is_append)
        hutch__buf_append(piece, room, (size_t)given);
    else
        hutch__frame_write(piece, 0, given ? HUTCH_FRAME_DATA : HUTCH_FRAME_END, 0, room,
                           (size_t)given);
    return 0;
}

static int send_content(hutch_sandbox *sandbox, const struct hutch__file_call *call,
                        const char *const *words,
                        int64_t (*give)(void *user_data, void *buffer, size_t size),
                        void *user_data, hutch_error **err)
{
    HUTCH_CLEANUP(write_state_clear)
    struct write_state state = { .give = give,
                                 .user_data = user_data,
                                 .is_append = call->options.flags & HUTCH_FILE_APPEND };
    struct hutch__file_call with_input = *call;
    with_input.produce = produce_content;
    with_input.context = &state;
    with_input.step_verb = state.is_append ? "append" : "write";
    return hutch__file_call_run(sandbox, &with_input, words, err);
}

/* Each kind of conditional write has its own operation name. An older guest that does not know the
 * condition then refuses the write, instead of ignoring the condition. */
static int write_from(hutch_sandbox *sandbox, const char *path, const struct hutch__file_call *call,
                      int64_t (*give)(void *user_data, void *buffer, size_t size), void *user_data,
                      hutch_error **err)
{
    struct hutch__decimal mode = mode_argument(call);
    struct hutch__decimal modified;
    snprintf(modified.text, sizeof(modified.text), "%" PRId64, call->options.expected_modified_ms);
    const char *words[5] = { "write", path, mode.text };
    if (call->options.flags & HUTCH_FILE_APPEND) {
        words[0] = "append";
        words[2] = NULL;
    } else if (call->options.flags & HUTCH_FILE_NO_REPLACE) {
        words[0] = "write-new";
    } else if (call->options.flags & HUTCH_FILE_IF_UNMODIFIED) {
        words[0] = "write-unmodified";
        words[3] = modified.text;
    }
    return send_content(sandbox, call, words, give, user_data, err);
}

int hutch_file_write_from(hutch_sandbox *sandbox, const char *path,
                          int64_t (*give)(void *user_data, void *buffer, size_t size),
                          const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, WRITE_ALLOWED_OPTIONS, err));
    if (!give)
        return fail_without_callback(err);
    return write_from(sandbox, path, &call, give, call.options.user_data, err);
}

static int64_t give_from_memory(void *user_data, void *buffer, size_t size)
{
    struct hutch__reader *rest = user_data;
    size_t length = HUTCH_MIN(size, rest->left);
    if (!length)
        return 0;
    memcpy(buffer, rest->next, length);
    rest->next += length;
    rest->left -= length;
    return (int64_t)length;
}

int hutch_file_write(hutch_sandbox *sandbox, const char *path, const void *bytes, size_t length,
                     const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, WRITE_ALLOWED_OPTIONS, err));
    if (length && !bytes)
        return hutch__fail(err, HUTCH_EINVALID, "a length is given, but the bytes are NULL");
    struct hutch__reader content = { .next = bytes, .left = length };
    return write_from(sandbox, path, &call, give_from_memory, &content, err);
}

int hutch__file_edit(hutch_sandbox *sandbox, const char *path, const struct hutch__buf *original,
                     const struct hutch__buf *edited, hutch_cancel *cancel, hutch_error **err)
{
    struct hutch__file_call call = { .options.cancel = cancel };
    uint64_t checksum = hutch__checksum(HUTCH_CHECKSUM_START, original->data, original->length);
    struct hutch__reader content = { .next = edited->data, .left = edited->length };
    return send_content(sandbox, &call,
                        HUTCH_FILE_WORDS("edit", path, hutch__decimal(original->length).text,
                                         hutch__decimal(checksum).text),
                        give_from_memory, &content, err);
}

/* The entries that answer a stat or a list. */
struct listing {
    hutch_file_fn visit;
    void *user_data;
    const char *stat_path; /* NULL for a list */
    size_t count;
};

static bool is_expected_entry(const struct listing *listing, const struct hutch__entry *entry)
{
    if (listing->stat_path)
        return listing->count == 0;
    /* Callers join these names to paths of their own, so "a/b" or ".." must never reach them. */
    return hutch__is_path_component(entry->name);
}

static bool visit_entry(void *context, struct hutch__frame *frame)
{
    struct listing *listing = context;
    struct hutch__entry entry;
    if (!hutch__entry_read(&frame->payload, &entry) || !is_expected_entry(listing, &entry))
        return false;
    hutch_file file = hutch__file_from_entry(&entry);
    if (listing->stat_path)
        file.name = listing->stat_path;
    listing->count++;
    listing->visit(listing->user_data, &file);
    return true;
}

static int request_entries(hutch_sandbox *sandbox, struct hutch__file_call call,
                           const char *const *words, hutch_file_fn visit, const char *stat_path,
                           hutch_error **err)
{
    if (!visit)
        return fail_without_callback(err);
    struct listing listing = { .visit = visit,
                               .user_data = call.options.user_data,
                               .stat_path = stat_path };
    call.context = &listing;
    HUTCH_TRY(hutch__file_call_read_frames(sandbox, &call, words, visit_entry, err));
    if (stat_path && listing.count == 0)
        return hutch__fail_bad_answer(err);
    return 0;
}

int hutch_file_stat(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_NO_FOLLOW, err));
    return request_entries(
        sandbox, call, HUTCH_FILE_WORDS("stat", path, flag_argument(&call, HUTCH_FILE_NO_FOLLOW)),
        visit, path, err);
}

int hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, 0, err));
    return request_entries(sandbox, call, HUTCH_FILE_WORDS("list", path), visit, NULL, err);
}

static int collect_path(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct hutch__buf *path = context;
    if (path->length + length >= HUTCH_LINUX_PATH_MAX || memchr(bytes, '\0', length))
        return hutch__fail_bad_answer(err);
    hutch__buf_append(path, bytes, length);
    return path->failed ? hutch__fail_memory(err) : 0;
}

int hutch_file_realpath(hutch_sandbox *sandbox, const char *path, const hutch_file_options *options,
                        char **out, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, 0, err));
    HUTCH_AUTO_BUF struct hutch__buf real = { 0 };
    call.consume = collect_path;
    call.context = &real;
    HUTCH_TRY(hutch__file_call_run(sandbox, &call, HUTCH_FILE_WORDS("realpath", path), err));
    const char *text = hutch__buf_text(&real);
    if (*text != '/' || (text[1] && !hutch__is_path_below(text + 1)))
        return hutch__fail_bad_answer(err);
    *out = hutch__buf_take(&real);
    return *out ? 0 : hutch__fail_memory(err);
}

int hutch_file_mkdir(hutch_sandbox *sandbox, const char *path, const hutch_file_options *options,
                     hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_RECURSIVE | HUTCH_TAKES_MODE, err));
    call.step_verb = "mkdir";
    return hutch__file_call_run(sandbox, &call,
                                HUTCH_FILE_WORDS("mkdir", path,
                                                 flag_argument(&call, HUTCH_FILE_RECURSIVE),
                                                 mode_argument(&call).text),
                                err);
}

int hutch_file_remove(hutch_sandbox *sandbox, const char *path, const hutch_file_options *options,
                      hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_RECURSIVE, err));
    /* Whoever removes "~" most likely means a directory of that name that was made by mistake. */
    if (hutch__file_path_is_home(path))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'~' is the home directory; give its full path to remove it, or write "
                           "./~ for a file of that name");
    call.step_verb = "remove";
    return hutch__file_call_run(
        sandbox, &call,
        HUTCH_FILE_WORDS("remove", path, flag_argument(&call, HUTCH_FILE_RECURSIVE)), err);
}

int hutch_file_rename(hutch_sandbox *sandbox, const char *from, const char *to,
                      const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_NO_REPLACE, err));
    call.has_two_paths = true;
    call.step_verb = "rename";
    const char *operation = call.options.flags & HUTCH_FILE_NO_REPLACE ? "rename-new" : "rename";
    return hutch__file_call_run(sandbox, &call, HUTCH_FILE_WORDS(operation, from, to), err);
}
