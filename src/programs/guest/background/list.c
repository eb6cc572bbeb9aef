/* The list request. Its answer can be larger than a frame, so it goes as output. */
#include "programs/guest/background/process.h"
#include "programs/guest/background/requests.h"

struct listing {
    struct stream stream;
    struct hutch__buf unsent;
};

static struct hutch__buf *unsent_of(struct stream *stream)
{
    return &HUTCH_CONTAINER(stream, struct listing, stream)->unsent;
}

static void list_resume(struct stream *stream)
{
    struct hutch__buf *unsent = unsent_of(stream);
    for (size_t room; unsent->length && (room = stream_room(stream));) {
        size_t length = HUTCH_MIN(unsent->length, room);
        stream_send(stream, HUTCH_CHANNEL_STDOUT, unsent->data, length);
        hutch__buf_consume(unsent, length);
    }
    if (!unsent->length)
        stream_finish(stream, NULL);
}

static void list_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    backgrounds_describe(unsent_of(stream));
    if (unsent_of(stream)->failed)
        stream_fail(stream, HUTCH_FAILURE_LIMIT, "the sandbox is out of memory");
    else
        list_resume(stream);
}

static void list_release(struct stream *stream)
{
    hutch__buf_clear(unsent_of(stream));
}

const struct request_ops list_request = {
    .size = sizeof(struct listing),
    .is_passive = true,
    .open = list_open,
    .resume = list_resume,
    .cancel = stream_fail_as_cancelled,
    .release = list_release,
};
