/* The methods that read, write, list and copy the files of a sandbox. */
#include <poll.h>

#include "base/cancel.h"
#include "server/describe.h"
#include "server/serve/method.h"

enum { LISTED_MAX = 200000 };

static hutch_file_options read_file_options(struct request *request)
{
    /* The library takes the mode 0 as the default, so an explicit 0 needs a special constant. */
    uint64_t mode = request_number(request, "mode");
    if (!mode && json_object_get(request->params, "mode"))
        mode = HUTCH_MODE_NONE;
    return (hutch_file_options){
        .size = sizeof(hutch_file_options),
        .flags = request_flag(request, "recursive", HUTCH_FILE_RECURSIVE) |
                 request_flag(request, "noFollow", HUTCH_FILE_NO_FOLLOW) |
                 request_flag(request, "append", HUTCH_FILE_APPEND) |
                 request_flag(request, "noReplace", HUTCH_FILE_NO_REPLACE),
        .user = request_text(request, "user"),
        .cancel = request->cancel,
        .offset = request_number(request, "offset"),
        .length = request_number(request, "length"),
        .mode = mode,
        .user_data = request,
    };
}

static void send_bytes(void *request, const void *bytes, size_t length)
{
    request_send_output(request, NULL, bytes, length);
}

static int read_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    if (!options.length && json_object_get(request->params, "length"))
        return hutch__fail_parameter(err, "'length' is 0; leave it out to read all");
    return hutch_file_read(request->sandbox, request_text(request, "path"), send_bytes, &options,
                           err);
}

static int64_t read_streamed_input(void *user_data, void *buffer, size_t size)
{
    const struct request *request = user_data;
    struct pollfd fds[] = { { .fd = request->call->input[0], .events = POLLIN },
                            { .fd = hutch__cancel_fd(request->cancel), .events = POLLIN } };
    if (poll(fds, HUTCH_COUNT(fds), -1) < 0 || fds[1].revents)
        return -1;
    return read(fds[0].fd, buffer, size);
}

/* Rounds towards minus infinity, unlike a cast. A time from file.stat has a fraction, and is
 * negative before 1970. */
static int64_t round_down(double ms)
{
    int64_t whole = (int64_t)ms;
    return (double)whole > ms ? whole - 1 : whole;
}

static int write_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    const json_t *expected_time = json_object_get(request->params, "expectedModifiedMs");
    if (expected_time) {
        options.flags |= HUTCH_FILE_IF_UNMODIFIED;
        options.expected_modified_ms = round_down(json_number_value(expected_time));
    }
    bool streams = hutch__json_flag(request->params, "streamInput");
    if (streams && request_text(request, "data"))
        return hutch__fail_parameter(err, "give either 'data' or 'streamInput', not both");
    if (!streams && !request_text(request, "data"))
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_MISSING_PARAMETER,
                                   "give either 'data' or 'streamInput'");
    if (streams)
        return hutch_file_write_from(request->sandbox, request_text(request, "path"),
                                     read_streamed_input, &options, err);
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(request_bytes(request, "data", &bytes, err));
    return hutch_file_write(request->sandbox, request_text(request, "path"), bytes.data,
                            bytes.length, &options, err);
}

static void add_file(void *list, const hutch_file *file)
{
    hutch__json_append(list, file_json(file));
}

static int stat_file(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    hutch_file_options options = read_file_options(request);
    options.user_data = &found;
    HUTCH_TRY(
        hutch_file_stat(request->sandbox, request_text(request, "path"), add_file, &options, err));
    return request_add_result(request, json_incref(json_array_get(found, 0)), err);
}

struct listing {
    json_t **entries;
    hutch_cancel *cancel;
};

/* Cancels the listing once it has over LISTED_MAX entries. The one entry past the limit is kept, so
 * that list_files() can tell this from a cancel by the client. */
static void add_entry(void *user_data, const hutch_file *file)
{
    const struct listing *listing = user_data;
    if (json_array_size(*listing->entries) > LISTED_MAX)
        hutch_cancel_trigger(listing->cancel);
    else
        add_file(listing->entries, file);
}

static int list_files(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    hutch_file_options options = read_file_options(request);
    options.user_data = &(struct listing){ .entries = &found, .cancel = request->cancel };
    int r =
        hutch_file_list(request->sandbox, request_text(request, "path"), add_entry, &options, err);
    if (json_array_size(found) > LISTED_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the directory has over 200,000 entries; list it with a command");
    return r < 0 ? r : request_add_result(request, json_pack("{sO}", "entries", found), err);
}

static int resolve_path(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    HUTCH_AUTO_FREE char *real = NULL;
    HUTCH_TRY(
        hutch_file_realpath(request->sandbox, request_text(request, "path"), &options, &real, err));
    return request_add_result(request, json_pack("{so}", "path", text_json(real)), err);
}

static int make_directory(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    return hutch_file_mkdir(request->sandbox, request_text(request, "path"), &options, err);
}

static int remove_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    return hutch_file_remove(request->sandbox, request_text(request, "path"), &options, err);
}

static int rename_file(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_file_options(request);
    return hutch_file_rename(request->sandbox, request_text(request, "from"),
                             request_text(request, "to"), &options, err);
}

static void report_skipped(void *request, const char *path)
{
    request_notify(request, "skipped", json_pack("{so}", "path", text_json(path)));
}

static hutch_file_options read_copy_options(struct request *request)
{
    hutch_file_options options = read_file_options(request);
    options.on_progress = request_progress;
    options.on_skipped = report_skipped;
    return options;
}

static int copy_in(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_copy_options(request);
    return hutch_file_copy_in(request->sandbox, request_text(request, "from"),
                              request_text(request, "to"), &options, err);
}

static int copy_out(struct request *request, hutch_error **err)
{
    hutch_file_options options = read_copy_options(request);
    return hutch_file_copy_out(request->sandbox, request_text(request, "from"),
                               request_text(request, "to"), &options, err);
}

#define MODE HUTCH_OPTIONAL("mode", COUNT, "The permission bits, such as 493 for 0755.")
#define NO_REPLACE HUTCH_OPTIONAL("noReplace", BOOLEAN, "Fail with `exists` instead of replacing.")

const struct method file_methods[] = {
    { .name = "file.read",
      .description = "Sends the bytes of a regular file as `output`.",
      .params = HUTCH_FIELDS(
          SANDBOX, PATH, USER, HUTCH_OPTIONAL("offset", COUNT, "Skip this many bytes."),
          HUTCH_OPTIONAL("length", COUNT, "Read at most this many bytes. By default all."), WINDOW),
      .run = read_file },
    { .name = "file.write",
      .description = "Replaces a file whole, and makes its missing parents.",
      .params = HUTCH_FIELDS(
          SANDBOX, PATH, USER,
          HUTCH_OPTIONAL("data", BYTES, "The content. Give this or streamInput."), STREAM_INPUT,
          MODE, HUTCH_OPTIONAL("append", BOOLEAN, "Add to the end instead."), NO_REPLACE,
          HUTCH_OPTIONAL("expectedModifiedMs", TIME,
                         "Fail with `conflict` if the file has another modifiedMs."),
          NO_STEP),
      .run = write_file },
    { .name = "file.stat",
      .description = "Describes a file.",
      .params =
          HUTCH_FIELDS(SANDBOX, PATH, USER,
                       HUTCH_OPTIONAL("noFollow", BOOLEAN, "Describe a symbolic link itself.")),
      .result = &file_shape,
      .run = stat_file },
    { .name = "file.list",
      .description = "Lists a directory of at most 200,000 entries.",
      .params = HUTCH_FIELDS(SANDBOX, PATH, USER),
      .result = RESULT(HUTCH_REQUIRED("entries", ARRAY, "Sorted by name.", .shape = &file_shape)),
      .run = list_files },
    { .name = "file.realpath",
      .description = "Resolves the symbolic links in the path of an existing file.",
      .params = HUTCH_FIELDS(SANDBOX, PATH, USER),
      .result = RESULT(HUTCH_REQUIRED("path", TEXT, "An absolute path with no link, . or ..")),
      .run = resolve_path },
    { .name = "file.mkdir",
      .description = "Makes a directory.",
      .params = HUTCH_FIELDS(
          SANDBOX, PATH, USER,
          HUTCH_OPTIONAL("recursive", BOOLEAN, "Make its parents too, and allow it to exist."),
          MODE, NO_STEP),
      .run = make_directory },
    { .name = "file.remove",
      .description = "Removes a file or a directory.",
      .params = HUTCH_FIELDS(SANDBOX, PATH, USER,
                             HUTCH_OPTIONAL("recursive", BOOLEAN, "Remove all that it holds too."),
                             NO_STEP),
      .run = remove_file },
    { .name = "file.rename",
      .description = "Renames a file or a directory within one filesystem.",
      .params =
          HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("from", TEXT, "The old path."),
                       HUTCH_REQUIRED("to", TEXT, "The new path."), USER, NO_REPLACE, NO_STEP),
      .run = rename_file },
    { .name = "file.copyIn",
      .description = "Copies a file or a tree into the sandbox.",
      .params = HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("from", TEXT, "A path on the host."),
                             HUTCH_REQUIRED("to", TEXT, "A path in the sandbox."), USER, NO_STEP),
      .run = copy_in },
    { .name = "file.copyOut",
      .description = "Copies a file or a tree out of the sandbox.",
      .params = HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("from", TEXT, "A path in the sandbox."),
                             HUTCH_REQUIRED("to", TEXT, "A path on the host."), USER),
      .run = copy_out },
    { 0 },
};
