#include "workspace/files/read/read.h"

#include <inttypes.h>

#include "workspace/files/list.h"
#include "workspace/files/path_hint.h"
#include "workspace/files/read/image.h"
#include "workspace/files/read/page.h"

/* A picture stays in the conversation, so one that the model's API rejects makes every later
 * request fail too. These are the limits of Anthropic's API: 5 MB as base64, and 8000 pixels. */
enum {
    IMAGE_BYTES_MAX = 3750000,
    IMAGE_SIDE_MAX = 8000,
};

#define SHRINK_ADVICE                                                                              \
    "read a smaller copy or a part of it, made for example with `convert FILE -resize "            \
    "'2000x2000>' /tmp/small.jpg`"

static int show_image(struct hutch__tool_call *call, struct hutch__line_reader *reader,
                      hutch_error **err)
{
    struct hutch__buf *bytes = &reader->pending;
    while (!reader->has_fetched_all && bytes->length <= IMAGE_BYTES_MAX)
        HUTCH_TRY(hutch__line_reader_fetch(reader, err));
    struct hutch__image image;
    hutch__image_inspect(bytes->data, bytes->length, &image);
    if (bytes->length > IMAGE_BYTES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the %s image is over the limit of %d bytes; " SHRINK_ADVICE, image.name,
                           IMAGE_BYTES_MAX);
    if (!image.is_complete || !image.width || !image.height)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the %s image is cut short or damaged, at %zu bytes; wait if it is "
                           "still being written, or make it again",
                           image.name, bytes->length);
    if (image.width > IMAGE_SIDE_MAX || image.height > IMAGE_SIDE_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the %s image has %" PRIu32 "x%" PRIu32
                           " pixels, and the limit is %d a side; " SHRINK_ADVICE,
                           image.name, image.width, image.height, IMAGE_SIDE_MAX);
    hutch__tool_print(call, "%s image, %" PRIu32 "x%" PRIu32 " pixels, %zu bytes.", image.name,
                      image.width, image.height, bytes->length);
    if (hutch__field_number(call->arguments, "offset") > 1 ||
        hutch__field_number(call->arguments, "limit") ||
        hutch__field_number(call->arguments, "column") > 1)
        hutch__tool_print(call, "[An image is shown whole; offset, limit and column are for text]");
    call->fields =
        json_pack("{ss sI sI sb}", "mimeType", image.mime_type, "width", (json_int_t)image.width,
                  "height", (json_int_t)image.height, "truncated", false);
    call->image_type = image.mime_type;
    call->image = *bytes;
    *bytes = (struct hutch__buf){ 0 };
    return 0;
}

/* The call still fails, since a program must not take a listing for a file's content. */
static int fail_with_listing(struct hutch__tool_call *call, const char *path, int code,
                             hutch_error **err)
{
    HUTCH_TRY(hutch__list_print(call, path, 1, err));
    return hutch__fail_because(err, code, HUTCH_REASON_IS_A_DIRECTORY,
                               "'%s' is a directory, so its entries are listed instead", path);
}

static int show_path(struct hutch__tool_call *call, const char *path,
                     struct hutch__line_reader *reader, hutch_error **err)
{
    int r = hutch__line_reader_fetch(reader, err);
    if (r < 0 && hutch_error_reason(*err) == HUTCH_REASON_IS_A_DIRECTORY)
        return fail_with_listing(call, path, r, err);
    if (r < 0)
        return hutch__path_add_hint(call, path, r, err);
    struct hutch__content_kind kind;
    HUTCH_TRY(hutch__content_inspect(&reader->pending, reader->has_fetched_all, &kind, err));
    /* Plain text can begin with the letters GIF89a too. */
    struct hutch__image image;
    if (hutch__image_inspect(reader->pending.data, reader->pending.length, &image) &&
        (image.is_complete || kind.is_binary || !kind.is_utf8))
        return show_image(call, reader, err);
    HUTCH_TRY(hutch__content_require_text(call, &kind, err));
    return hutch__page_show(call, reader, &kind, err);
}

int hutch__tool_read_file(struct hutch__tool_call *call, hutch_error **err)
{
    const char *path = hutch__json_string(call->arguments, "path");
    struct hutch__line_reader reader = { .call = call };
    int r = show_path(call, path, &reader, err);
    hutch__buf_clear(&reader.pending);
    hutch__path_print_if_ambiguous(call, path);
    return r;
}
