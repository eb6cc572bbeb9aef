/* Files. */
#include <poll.h>
#include <string.h>

#include "base/base64.h"
#include "base/cancel.h"
#include "server/describe.h"
#include "server/serve/method.h"

enum { LISTED_MAX = 200000 };

static const char *text_of(const struct request *request, const char *name)
{
    return hutch__json_string(request->params, name);
}

static hutch_file_options options_of(struct request *request)
{
    const json_t *params = request->params;
    uint64_t mode = hutch__field_number(params, "mode");
    return (hutch_file_options){
        .size = sizeof(hutch_file_options),
        .flags = request_flag(request, "recursive", HUTCH_FILE_RECURSIVE) |
                 request_flag(request, "noFollow", HUTCH_FILE_NO_FOLLOW) |
                 request_flag(request, "append", HUTCH_FILE_APPEND) |
                 request_flag(request, "noReplace", HUTCH_FILE_NO_REPLACE),
        .user = text_of(request, "user"),
        .cancel = request->cancel,
        .offset = hutch__field_number(params, "offset"),
        .length = hutch__field_number(params, "length"),
        .mode = !mode && json_object_get(params, "mode") ? HUTCH_MODE_NONE : mode,
        .user_data = request,
    };
}

static void send_bytes(void *request, const void *bytes, size_t length)
{
    request_send(request, NULL, bytes, length);
}

static int read_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    if (!options.length && json_object_get(request->params, "length"))
        return hutch__fail(err, HUTCH_EINVALID, "'length' is 0; leave it out to read all");
    return hutch_file_read(request->sandbox, text_of(request, "path"), send_bytes, &options, err);
}

static int64_t give_input(void *user_data, void *buffer, size_t size)
{
    const struct request *request = user_data;
    struct pollfd fds[] = { { request->call->input[0], POLLIN },
                            { hutch__cancel_fd(request->cancel), POLLIN } };
    return poll(fds, HUTCH_COUNT(fds), -1) < 0 || fds[1].revents ? -1
                                                                 : read(fds[0].fd, buffer, size);
}

/* It takes `modifiedMs` as a stat gives it: with a fraction, and negative before 1970. */
static int read_expected_time(const struct request *request, hutch_file_options *options,
                              hutch_error **err)
{
    const json_t *value = json_object_get(request->params, "expectedModifiedMs");
    if (!value)
        return 0;
    double ms = json_number_value(value);
    if (!json_is_number(value) || ms <= -0x1p53 || ms >= 0x1p53)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'expectedModifiedMs' must be a number of milliseconds since 1970");
    options->flags |= HUTCH_FILE_IF_UNMODIFIED;
    options->expected_modified_ms = (int64_t)ms;
    if ((double)options->expected_modified_ms > ms)
        options->expected_modified_ms--;
    return 0;
}

static int write_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    HUTCH_TRY(read_expected_time(request, &options, err));
    bool streams = hutch__json_flag(request->params, "streamInput");
    if (streams == (text_of(request, "data") != NULL))
        return hutch__fail(err, HUTCH_EINVALID, "give either 'data' or 'streamInput'");
    if (streams)
        return hutch_file_write_from(request->sandbox, text_of(request, "path"), give_input,
                                     &options, err);
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(hutch__base64_decode(request->params, "data", &bytes, err));
    return hutch_file_write(request->sandbox, text_of(request, "path"), bytes.data, bytes.length,
                            &options, err);
}

static void add_file(void *list, const hutch_file *file)
{
    /* A number is printed with 15 digits, and must not be rounded up to the next millisecond. */
    uint32_t hundredths_of_ms = file->modified_ns / 10000;
    json_array_append_new(
        list,
        json_pack(
            "{so ss sI sI sI sI sf so*}", "name", hutch__json_text(file->name, strlen(file->name)),
            "type", file_type_name(file->type), "size", (json_int_t)file->size_bytes, "mode",
            (json_int_t)file->mode, "uid", (json_int_t)file->uid, "gid", (json_int_t)file->gid,
            "modifiedMs", (double)file->modified_s * 1000 + hundredths_of_ms / 100.0, "linkTarget",
            file->link_target ? hutch__json_text(file->link_target, strlen(file->link_target))
                              : NULL));
}

static int stat_file(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    hutch_file_options options = options_of(request);
    options.user_data = found;
    HUTCH_TRY(hutch_file_stat(request->sandbox, text_of(request, "path"), add_file, &options, err));
    return request_answer(request, json_incref(json_array_get(found, 0)), err);
}

struct listing {
    json_t *entries;
    hutch_cancel *cancel;
};

static void add_entry(void *user_data, const hutch_file *file)
{
    const struct listing *listing = user_data;
    if (json_array_size(listing->entries) > LISTED_MAX)
        hutch_cancel_trigger(listing->cancel);
    else
        add_file(listing->entries, file);
}

static int list_files(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    hutch_file_options options = options_of(request);
    options.user_data = &(struct listing){ found, request->cancel };
    int r = hutch_file_list(request->sandbox, text_of(request, "path"), add_entry, &options, err);
    if (json_array_size(found) > LISTED_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the directory has over 200,000 entries; list it with a command");
    return r < 0 ? r : request_answer(request, json_pack("{sO}", "entries", found), err);
}

static int make_directory(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    return hutch_file_mkdir(request->sandbox, text_of(request, "path"), &options, err);
}

static int remove_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    return hutch_file_remove(request->sandbox, text_of(request, "path"), &options, err);
}

static int rename_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    return hutch_file_rename(request->sandbox, text_of(request, "from"), text_of(request, "to"),
                             &options, err);
}

static void report_skipped(void *request, const char *path)
{
    request_notify(request, "skipped",
                   json_pack("{so}", "path", hutch__json_text(path, strlen(path))));
}

static int copy(struct request *request, hutch_error **err)
{
    hutch_file_options options = options_of(request);
    options.on_progress = request_progress;
    options.on_skipped = report_skipped;
    bool inward = strcmp(request->call->method, "file.copyIn") == 0;
    return (inward ? hutch_file_copy_in : hutch_file_copy_out)(
        request->sandbox, text_of(request, "from"), text_of(request, "to"), &options, err);
}

#define USER                                                                                       \
    {                                                                                              \
        "user", HUTCH_FIELD_TEXT                                                                   \
    }
#define ONE_PATH SANDBOX, { "path", HUTCH_FIELD_TEXT, true }, USER
#define TWO_PATHS                                                                                  \
    SANDBOX, { "from", HUTCH_FIELD_TEXT, true }, { "to", HUTCH_FIELD_TEXT, true }, USER
#define MODE                                                                                       \
    {                                                                                              \
        "mode", HUTCH_FIELD_COUNT                                                                  \
    }
#define RECURSIVE                                                                                  \
    {                                                                                              \
        "recursive", HUTCH_FIELD_SWITCH                                                            \
    }

const struct method file_methods[] = {
    { "file.read",
      PARAMS(ONE_PATH, { "offset", HUTCH_FIELD_COUNT }, { "length", HUTCH_FIELD_COUNT }, WINDOW),
      read_file },
    { "file.write",
      PARAMS(ONE_PATH, { "data", HUTCH_FIELD_TEXT }, STREAMS_INPUT, MODE,
             { "append", HUTCH_FIELD_SWITCH }, { "noReplace", HUTCH_FIELD_SWITCH },
             { "expectedModifiedMs", HUTCH_FIELD_KEY }),
      write_file },
    { "file.stat", PARAMS(ONE_PATH, { "noFollow", HUTCH_FIELD_SWITCH }), stat_file },
    { "file.list", PARAMS(ONE_PATH), list_files },
    { "file.mkdir", PARAMS(ONE_PATH, RECURSIVE, MODE), make_directory },
    { "file.remove", PARAMS(ONE_PATH, RECURSIVE), remove_file },
    { "file.rename", PARAMS(TWO_PATHS, { "noReplace", HUTCH_FIELD_SWITCH }), rename_file },
    { "file.copyIn", PARAMS(TWO_PATHS), copy },
    { "file.copyOut", PARAMS(TWO_PATHS), copy },
    { 0 },
};
