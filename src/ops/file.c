/* Operations on one file or directory of a sandbox. */
#include "ops/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "archive/tree.h"
#include "ops/file_call.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define WRITE_TAKES (HUTCH_TAKES_MODE | HUTCH_FILE_APPEND | HUTCH_FILE_CONDITIONS)

struct number {
    char text[24];
};

static struct number number(uint64_t value)
{
    struct number written;
    snprintf(written.text, sizeof(written.text), "%" PRIu64, value);
    return written;
}

static struct number mode_of(const struct hutch__file_call *call)
{
    uint64_t mode = call->options.mode;
    return mode ? number(mode == HUTCH_MODE_NONE ? 0 : mode) : (struct number){ "" };
}

static const char *flag_of(const struct hutch__file_call *call, unsigned flag)
{
    return call->options.flags & flag ? "1" : "0";
}

static int check_callback(bool is_given, hutch_error **err)
{
    return is_given ? 0 : hutch__fail(err, HUTCH_EINVALID, "the callback is NULL; give one");
}

struct reading {
    void (*take)(void *user_data, const void *bytes, size_t length);
    void *user_data;
    uint64_t left;
};

static int pass_bytes(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct reading *reading = context;
    /* The caller may have sized a buffer by the length that it asked for. */
    if (length > reading->left)
        return hutch__fail_bad_answer(err);
    reading->left -= length;
    reading->take(reading->user_data, bytes, length);
    return 0;
}

int hutch_file_read(hutch_sandbox *sandbox, const char *path,
                    void (*take)(void *user_data, const void *bytes, size_t length),
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_TAKES_RANGE, err));
    HUTCH_TRY(check_callback(take, err));
    struct reading reading = { take, call.options.user_data,
                               call.options.length ? call.options.length : UINT64_MAX };
    call.consume = pass_bytes;
    call.context = &reading;
    return hutch__file_call_run(
        sandbox, &call,
        WORDS("read", path, number(call.options.offset).text, number(reading.left).text), err);
}

struct writing {
    int64_t (*give)(void *user_data, void *buffer, size_t size);
    void *user_data;
    bool is_raw;
    struct hutch__buf buffer;
    bool begun;
    bool ended;
};

static void writing_clear(struct writing *writing)
{
    hutch__buf_clear(&writing->buffer);
}

/* An archive of one file, so that the guest can tell its end from a cut. */
static int produce_content(void *context, struct hutch__buf *piece, hutch_error **err)
{
    struct writing *writing = context;
    if (writing->ended)
        return 0;
    if (!writing->begun && !writing->is_raw) {
        writing->begun = true;
        hutch__entry_write(piece,
                           &(struct hutch__entry){ HUTCH_ENTRY_FILE, .name = "", .target = "" });
        return 0;
    }
    char *room = hutch__buf_reserve(&writing->buffer, HUTCH_TREE_CHUNK);
    if (!room)
        return hutch__fail_memory(err);
    int64_t given = writing->give(writing->user_data, room, HUTCH_TREE_CHUNK);
    if (given < 0)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (given > HUTCH_TREE_CHUNK)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the callback gave more bytes than its buffer holds");
    writing->ended = !given;
    if (writing->is_raw)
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
    HUTCH_CLEANUP(writing_clear)
    struct writing writing = { give, user_data, call->options.flags & HUTCH_FILE_APPEND };
    struct hutch__file_call with_input = *call;
    with_input.produce = produce_content;
    with_input.context = &writing;
    return hutch__file_call_run(sandbox, &with_input, words, err);
}

/* Each condition is an operation of its own, so that a guest that lacks it refuses the write. */
static int write_from(hutch_sandbox *sandbox, const char *path, const struct hutch__file_call *call,
                      int64_t (*give)(void *user_data, void *buffer, size_t size), void *user_data,
                      hutch_error **err)
{
    struct number mode = mode_of(call);
    struct number modified;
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
    HUTCH_TRY(hutch__file_call_init(&call, options, WRITE_TAKES, err));
    HUTCH_TRY(check_callback(give, err));
    return write_from(sandbox, path, &call, give, call.options.user_data, err);
}

static int64_t give_memory(void *user_data, void *buffer, size_t size)
{
    struct hutch__reader *rest = user_data;
    size_t length = HUTCH_MIN(size, rest->left);
    if (!length)
        return 0;
    memcpy(buffer, rest->next, length);
    *rest = (struct hutch__reader){ rest->next + length, rest->left - length };
    return (int64_t)length;
}

int hutch_file_write(hutch_sandbox *sandbox, const char *path, const void *bytes, size_t length,
                     const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, WRITE_TAKES, err));
    if (length && !bytes)
        return hutch__fail(err, HUTCH_EINVALID, "a length is given, but the bytes are NULL");
    return write_from(sandbox, path, &call, give_memory, &(struct hutch__reader){ bytes, length },
                      err);
}

int hutch__file_edit(hutch_sandbox *sandbox, const char *path, const struct hutch__buf *seen,
                     const struct hutch__buf *edited, hutch_cancel *cancel, hutch_error **err)
{
    struct hutch__file_call call = { .options.cancel = cancel };
    uint64_t checksum = hutch__checksum(HUTCH_CHECKSUM_START, seen->data, seen->length);
    return send_content(sandbox, &call,
                        WORDS("edit", path, number(seen->length).text, number(checksum).text),
                        give_memory, &(struct hutch__reader){ edited->data, edited->length }, err);
}

struct visiting {
    hutch_file_fn visit;
    void *user_data;
    const char *only_name; /* for a stat */
    size_t count;
    struct hutch__buf pending;
};

static void visiting_clear(struct visiting *visiting)
{
    hutch__buf_clear(&visiting->pending);
}

static int visit_entries(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct visiting *visiting = context;
    struct hutch__buf *pending = &visiting->pending;
    hutch__buf_append(pending, bytes, length);
    if (pending->failed)
        return hutch__fail_memory(err);
    struct hutch__reader in = { .next = pending->data, .left = pending->length };
    struct hutch__frame frame;
    enum hutch__parse parsed;
    while ((parsed = hutch__frame_read(&in, &frame)) == HUTCH_PARSE_OK) {
        struct hutch__entry entry;
        /* Callers join these names to paths of their own. */
        if (!hutch__entry_read(&frame.payload, &entry) ||
            (visiting->only_name ? visiting->count : !hutch__is_one_name(entry.name)))
            return hutch__fail_bad_answer(err);
        visiting->count++;
        visiting->visit(visiting->user_data,
                        &(hutch_file){ visiting->only_name ? visiting->only_name : entry.name,
                                       entry.kind == HUTCH_ENTRY_LINK ? entry.target : NULL,
                                       entry.size, entry.modified_s, entry.modified_ns,
                                       entry.mode & 07777, entry.uid, entry.gid,
                                       (hutch_file_type)entry.kind });
    }
    hutch__buf_consume(pending, pending->length - in.left);
    return parsed == HUTCH_PARSE_INCOMPLETE ? 0 : hutch__fail_bad_answer(err);
}

static int visit_answer(hutch_sandbox *sandbox, struct hutch__file_call call,
                        const char *const *words, hutch_file_fn visit, const char *only_name,
                        hutch_error **err)
{
    HUTCH_TRY(check_callback(visit, err));
    HUTCH_CLEANUP(visiting_clear)
    struct visiting visiting = { visit, call.options.user_data, only_name };
    call.consume = visit_entries;
    call.context = &visiting;
    HUTCH_TRY(hutch__file_call_run(sandbox, &call, words, err));
    return visiting.pending.length || (only_name && !visiting.count) ? hutch__fail_bad_answer(err)
                                                                     : 0;
}

int hutch_file_stat(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_NO_FOLLOW, err));
    return visit_answer(sandbox, call, WORDS("stat", path, flag_of(&call, HUTCH_FILE_NO_FOLLOW)),
                        visit, path, err);
}

int hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_file_fn visit,
                    const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, 0, err));
    return visit_answer(sandbox, call, WORDS("list", path), visit, NULL, err);
}

int hutch_file_mkdir(hutch_sandbox *sandbox, const char *path, const hutch_file_options *options,
                     hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_RECURSIVE | HUTCH_TAKES_MODE, err));
    return hutch__file_call_run(
        sandbox, &call,
        WORDS("mkdir", path, flag_of(&call, HUTCH_FILE_RECURSIVE), mode_of(&call).text), err);
}

int hutch_file_remove(hutch_sandbox *sandbox, const char *path, const hutch_file_options *options,
                      hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_RECURSIVE, err));
    return hutch__file_call_run(sandbox, &call,
                                WORDS("remove", path, flag_of(&call, HUTCH_FILE_RECURSIVE)), err);
}

int hutch_file_rename(hutch_sandbox *sandbox, const char *from, const char *to,
                      const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    HUTCH_TRY(hutch__file_call_init(&call, options, HUTCH_FILE_NO_REPLACE, err));
    call.has_two_paths = true;
    const char *operation = call.options.flags & HUTCH_FILE_NO_REPLACE ? "rename-new" : "rename";
    return hutch__file_call_run(sandbox, &call, WORDS(operation, from, to), err);
}
