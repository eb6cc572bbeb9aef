#include "link/link.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/poll.h"
#include "link/splice.h"

enum {
    /* A link reads in small chunks until one is full. A large buffer is mapped and unmapped by
     * itself, which a program that runs one short command would notice. */
    SMALL_READ_CHUNK = 2 << 10,
    LARGE_READ_CHUNK = 256 << 10,
    QUEUE_HIGH_WATER = 256 << 10, /* No more DATA is queued while this much is waiting. */
    QUEUE_MAX = 8 << 20,          /* Only a guest that sends and never reads can reach this. */
    FALLBACK_POLL_MS = 10, /* A stream that could not make its wake-up pipe polls this often. */
    RELAY_EXIT_MS = 100,   /* When a link is closed, its relay has this long before it is killed. */
    /* If the guest sent something this recently, a request is sent without a ping to check that the
     * guest is alive. No caller can stop a container, learn that it has stopped, and send a request
     * in less time than this. */
    RECENT_READ_MS = 5,
};

static const char broke_protocol[] = "the guest broke the protocol";
static const char out_of_memory[] = "out of memory";

struct hutch__link {
    atomic_uint references;
    struct hutch__child relay;
    int write_fd;
    atomic_flag recovery_claimed;
    uint64_t timeout_ms;
    char *pause_lock; /* may be NULL */
    pthread_mutex_t mutex;
    struct hutch__buf in;
    size_t read_chunk;
    struct hutch__buf out;
    uint64_t written; /* This many bytes have been sent in all. */
    uint64_t frames_received;
    uint64_t last_read_ms;
    struct hutch__hello peer;
    struct hutch__link_window window;
    struct hutch__list streams;
    /* This stream's thread is reading the socket for all streams. It is NULL if no thread is. */
    struct hutch__stream *reader;
    uint32_t last_id;
    bool write_failed;
    bool had_goodbye;
    const char *loss; /* This says why the link has ended, or is NULL. */
};

static void unlock(struct hutch__link **link)
{
    pthread_mutex_unlock(&(*link)->mutex);
}

static struct hutch__link *lock(struct hutch__link *link)
{
    pthread_mutex_lock(&link->mutex);
    return link;
}

/* Holds the lock until the end of the scope. */
#define HOLD_LOCK(link) HUTCH_CLEANUP(unlock) struct hutch__link *held = lock(link)

static void wake_stream(struct hutch__stream *stream)
{
    if (stream->waiting && stream->wake[1] >= 0 && write(stream->wake[1], "", 1) > 0)
        stream->waiting = false;
}

static void notify_stream(struct hutch__stream *stream)
{
    stream->has_event = true;
    wake_stream(stream);
}

static void notify_all_streams(struct hutch__link *link)
{
    LIST_EACH(hutch__stream, stream, &link->streams)
        notify_stream(stream);
}

static void mark_lost(struct hutch__link *link, const char *why)
{
    if (!link->loss)
        link->loss = why;
    shutdown(link->write_fd, SHUT_RDWR);
    shutdown(link->relay.out, SHUT_RDWR);
    notify_all_streams(link);
}

static void flush_output(struct hutch__link *link)
{
    if (link->out.failed || link->out.length > QUEUE_MAX)
        mark_lost(link, link->out.failed ? out_of_memory : broke_protocol);
    if (!link->out.length || link->write_failed || link->loss)
        return;
    ssize_t sent = send(link->write_fd, link->out.data, link->out.length, MSG_NOSIGNAL);
    /* After a failed write the link is still read, because the guest's last answers may be on their
     * way. */
    link->write_failed = sent < 0 && errno != EAGAIN && errno != EINTR;
    if (sent <= 0)
        return;
    /* Streams that found the queue full may be able to send again. */
    if (link->out.length >= QUEUE_HIGH_WATER)
        notify_all_streams(link);
    link->written += (size_t)sent;
    hutch__buf_consume(&link->out, (size_t)sent);
}

static struct hutch__stream *find_stream(struct hutch__link *link, uint32_t id)
{
    LIST_EACH(hutch__stream, stream, &link->streams) {
        if (stream->id == id)
            return stream;
    }
    return NULL;
}

/* Returns false if the frame breaks the protocol. */
static bool deliver_to_stream(struct hutch__stream *stream, struct hutch__frame *frame)
{
    size_t length = frame->payload.left;
    stream->has_received_frame = true;
    if (frame->type == HUTCH_FRAME_CREDIT) {
        stream->send_credit += hutch__read_u32(&frame->payload);
        notify_stream(stream);
        return !frame->payload.failed && stream->send_credit <= stream->link->peer.stream_window;
    }
    if (frame->type == HUTCH_FRAME_DATA) {
        if (!length || length > stream->receive_credit)
            return false;
        stream->receive_credit -= length;
    } else if (frame->type == HUTCH_FRAME_DONE || frame->type == HUTCH_FRAME_FAIL) {
        stream->ended = true;
    } else if (frame->type == HUTCH_FRAME_BEGUN && !stream->begun) {
        stream->begun = true;
    } else if (frame->type == HUTCH_FRAME_END && !stream->output_ended) {
        stream->output_ended = true;
    } else {
        return true;
    }
    hutch__frame_write(&stream->inbox, stream->id, frame->type, frame->channel, frame->payload.next,
                       length);
    if (stream->inbox.failed)
        mark_lost(stream->link, out_of_memory);
    notify_stream(stream);
    return true;
}

/* Returns false if the frame breaks the protocol. */
static bool handle_frame(struct hutch__link *link, struct hutch__frame *frame)
{
    link->frames_received++;
    /* The first frame must be the guest's hello. */
    if (link->frames_received == 1) {
        notify_all_streams(link);
        bool valid = hutch__hello_read(frame, &link->peer);
        if (link->peer.link_window)
            link->window.size = HUTCH_MIN(link->window.size, link->peer.link_window);
        return valid;
    }
    if (frame->type == HUTCH_FRAME_DATA)
        hutch__link_window_receive(&link->window, frame->payload.left, &link->out);
    if (frame->stream) {
        struct hutch__stream *stream = find_stream(link, frame->stream);
        return !stream || stream->ended || deliver_to_stream(stream, frame);
    }
    if (frame->type == HUTCH_FRAME_GOODBYE) {
        link->had_goodbye = true;
        mark_lost(link, "the sandbox stopped because it was idle");
    }
    if (frame->type == HUTCH_FRAME_CREDIT || frame->type == HUTCH_FRAME_PONG)
        notify_all_streams(link);
    if (frame->type == HUTCH_FRAME_CREDIT)
        return hutch__link_window_credit(&link->window, hutch__read_u32(&frame->payload));
    return true;
}

static void read_frames(struct hutch__link *link, size_t max_bytes)
{
    char *room = hutch__buf_reserve(&link->in, max_bytes);
    ssize_t got = room ? read(link->relay.out, room, max_bytes) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        mark_lost(link, room ? "the sandbox closed it" : out_of_memory);
    if (got <= 0)
        return;
    if ((size_t)got == link->read_chunk)
        link->read_chunk = LARGE_READ_CHUNK;
    hutch__buf_commit(&link->in, (size_t)got);
    link->last_read_ms = hutch__now_ms();
    struct hutch__reader in = { .next = link->in.data, .left = link->in.length };
    for (;;) {
        struct hutch__frame frame;
        enum hutch__parse parsed = hutch__frame_read(&in, &frame);
        if (parsed == HUTCH_PARSE_INCOMPLETE)
            break;
        if (parsed == HUTCH_PARSE_MALFORMED || !handle_frame(link, &frame)) {
            mark_lost(link, broke_protocol);
            break;
        }
    }
    hutch__buf_consume(&link->in, link->in.length - in.left);
}

/* Moves stdout from the socket straight to the caller's pipe. `frame` is the header of the next
 * frame, whose `length` bytes of payload are all still unread. Returns false if nothing was moved,
 * and the payload must then be read. So a full pipe never holds up the link's other streams. */
static bool splice_payload(struct hutch__stream *stream, struct hutch__wait *wait,
                           const struct hutch__frame *frame, size_t length)
{
    struct hutch__link *link = stream->link;
    bool is_stdout = frame->stream == stream->id && frame->type == HUTCH_FRAME_DATA &&
                     frame->channel == HUTCH_CHANNEL_STDOUT;
    /* Frames in the inbox came earlier, and must not be overtaken. */
    if (!is_stdout || stream->inbox.length || stream->ended || length > stream->receive_credit)
        return false;
    ssize_t moved = hutch__splice(link->relay.out, wait->splice_fd, length);
    if (moved < 0 && errno != EAGAIN)
        wait->splice_fd = 0;
    if (moved <= 0)
        return false;
    /* What is left of the payload becomes a frame of its own. */
    hutch__buf_consume(&link->in, HUTCH_FRAME_HEADER_SIZE);
    if ((size_t)moved < length)
        hutch__frame_write_header(&link->in, stream->id, HUTCH_FRAME_DATA, HUTCH_CHANNEL_STDOUT,
                                  length - (size_t)moved);
    link->frames_received++;
    link->last_read_ms = hutch__now_ms();
    stream->receive_credit -= (size_t)moved;
    stream->has_event = true;
    wait->spliced_bytes += (size_t)moved;
    return true;
}

/* While the caller offers a pipe, each read stops after the next header, so that the payload can
 * be spliced. A link window rules that out, since it counts frames, and a splice may split one. */
static void read_or_splice(struct hutch__stream *stream, struct hutch__wait *wait)
{
    struct hutch__link *link = stream->link;
    if (!wait->splice_fd || link->window.size) {
        read_frames(link, link->read_chunk);
        return;
    }
    if (link->in.length < HUTCH_FRAME_HEADER_SIZE) {
        read_frames(link, HUTCH_FRAME_HEADER_SIZE - link->in.length);
        return;
    }
    /* read_frames() has left one incomplete frame, and has checked its length. */
    struct hutch__reader in = { .next = link->in.data, .left = link->in.length };
    struct hutch__frame frame;
    size_t length = hutch__frame_read_header(&in, &frame);
    if (in.left || !splice_payload(stream, wait, &frame, length))
        read_frames(link, length - in.left + HUTCH_FRAME_HEADER_SIZE);
}

/* Polls once, with the lock released. Returns whether the caller's own descriptors had an event. */
static bool wait_once(struct hutch__stream *stream, struct hutch__wait *wait, int timeout_ms)
{
    struct hutch__link *link = stream->link;
    bool is_reader = !link->reader;
    if (is_reader)
        link->reader = stream;
    else if (stream->wake[0] < 0 && hutch__wake_pipe(stream->wake) < 0)
        timeout_ms = HUTCH_MIN(timeout_ms, FALLBACK_POLL_MS);
    stream->waiting = !is_reader;
    bool has_output = link->out.length && !link->write_failed;
    enum { READ_FD = HUTCH_WAIT_FDS, WRITE_FD, RELAY_STDERR_FD };
    struct pollfd fds[] = {
        wait->fds[0],
        wait->fds[1],
        wait->fds[2],
        [READ_FD] = { .fd = is_reader ? link->relay.out : stream->wake[0], .events = POLLIN },
        [WRITE_FD] = { .fd = has_output ? link->write_fd : -1, .events = POLLOUT },
        [RELAY_STDERR_FD] = { .fd = is_reader ? link->relay.errors : -1, .events = POLLIN },
    };
    pthread_mutex_unlock(&link->mutex);
    hutch__poll(fds, HUTCH_COUNT(fds), timeout_ms);
    pthread_mutex_lock(&link->mutex);

    /* wake_stream() clears `waiting` when it writes its byte, so that byte has to be read now. */
    char byte;
    if (!is_reader && !stream->waiting && read(stream->wake[0], &byte, 1) < 0)
        mark_lost(link, "a wake-up pipe failed");
    stream->waiting = false;
    if (is_reader)
        link->reader = NULL;
    if (is_reader && fds[READ_FD].revents && !link->loss)
        read_or_splice(stream, wait);
    /* The relay's stderr is drained, because the relay would stall if that pipe filled up. */
    char relay_stderr[4096];
    if (fds[RELAY_STDERR_FD].revents &&
        read(link->relay.errors, relay_stderr, sizeof(relay_stderr)) == 0)
        hutch__close(&link->relay.errors);
    flush_output(link);
    memcpy(wait->fds, fds, sizeof(wait->fds));
    return fds[0].revents || fds[1].revents || fds[2].revents;
}

/* If no thread is reading the socket, this wakes one that is waiting, which then takes over. */
static void pass_on_reader_role(struct hutch__link *link)
{
    LIST_EACH(hutch__stream, stream, &link->streams) {
        if (!link->reader && stream->waiting && stream->wake[1] >= 0) {
            wake_stream(stream);
            return;
        }
    }
}

void hutch__stream_wait(struct hutch__stream *stream, struct hutch__wait *wait)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    flush_output(link);
    wait->fds[0].revents = wait->fds[1].revents = wait->fds[2].revents = 0;
    wait->spliced_bytes = 0;
    uint64_t now = hutch__now_ms();
    uint64_t deadline = now + (uint64_t)wait->timeout_ms;
    while (!stream->has_event && !link->loss) {
        if (wait_once(stream, wait, (int)(deadline - now)))
            break;
        now = hutch__now_ms();
        if (now >= deadline)
            break;
    }
    pass_on_reader_role(link);
    stream->has_event = false;
    /* The two buffers are swapped, so the frames are not copied and the memory is reused. */
    struct hutch__buf spare = wait->frames;
    wait->frames = stream->inbox;
    stream->inbox = spare;
    wait->link_frames = link->frames_received;
    wait->loss = link->loss;
}

void hutch__stream_init(struct hutch__stream *stream, struct hutch__link *link)
{
    HOLD_LOCK(link);
    /* Ids wrap around, so 0 and the ids that are still in use are skipped. */
    do
        link->last_id++;
    while (link->last_id == 0 || find_stream(link, link->last_id));
    *stream = (struct hutch__stream){ .link = link,
                                      .id = link->last_id,
                                      .send_credit = link->peer.stream_window,
                                      .receive_credit = HUTCH_RECEIVE_WINDOW,
                                      .wake = { -1, -1 } };
    hutch__list_add(&link->streams, &stream->node);
}

void hutch__stream_clear(struct hutch__stream *stream)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    if (stream->request_end && !stream->ended)
        hutch__frame_write(&link->out, stream->id, HUTCH_FRAME_DROP, 0, NULL, 0);
    flush_output(link);
    hutch__list_remove(&link->streams, &stream->node);
    hutch__buf_clear(&stream->inbox);
    hutch__close(&stream->wake[0]);
    hutch__close(&stream->wake[1]);
}

void hutch__stream_send(struct hutch__stream *stream, enum hutch__frame_type type,
                        const struct hutch__buf *payload)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    hutch__frame_write(&link->out, stream->id, type, 0, payload ? payload->data : NULL,
                       payload ? payload->length : 0);
    stream->queued_end = link->written + link->out.length;
    if (type == HUTCH_FRAME_OPEN)
        stream->request_end = stream->queued_end;
}

size_t hutch__stream_send_data(struct hutch__stream *stream, enum hutch__channel channel,
                               const char *bytes, size_t length)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    size_t room = HUTCH_MIN(stream->send_credit, hutch__link_window_room(&link->window));
    length = HUTCH_MIN(length, room);
    length = HUTCH_MIN(length, HUTCH_PAYLOAD_MAX);
    if (!length || link->out.length >= QUEUE_HIGH_WATER)
        return 0;
    stream->send_credit -= length;
    hutch__link_window_send(&link->window, length);
    hutch__frame_write(&link->out, stream->id, HUTCH_FRAME_DATA, (uint8_t)channel, bytes, length);
    stream->queued_end = link->written + link->out.length;
    if (channel == HUTCH_CHANNEL_BODY)
        stream->request_end = stream->queued_end;
    return length;
}

void hutch__stream_grant_credit(struct hutch__stream *stream, size_t length)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    stream->receive_credit += length;
    hutch__frame_write_credit(&link->out, stream->id, (uint32_t)length);
}

bool hutch__stream_flush(struct hutch__stream *stream)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    flush_output(link);
    return link->written >= stream->queued_end || link->write_failed || link->loss;
}

bool hutch__stream_was_sent(struct hutch__stream *stream)
{
    struct hutch__link *link = stream->link;
    HOLD_LOCK(link);
    return link->written >= stream->request_end &&
           (!link->had_goodbye || stream->has_received_frame);
}

static int await_hello(struct hutch__link *link, const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_CLEANUP(hutch__stream_clear) struct hutch__stream stream;
    hutch__stream_init(&stream, link);
    stream.ended = true; /* This stream only waits, and takes no frames. */
    struct hutch__wait wait = {
        .fds = { { .fd = hutch__cancel_fd(cancel), .events = POLLIN }, { .fd = -1 }, { .fd = -1 } },
        .timeout_ms = (int)HUTCH_MIN(link->timeout_ms, INT_MAX),
    };
    hutch__stream_wait(&stream, &wait);
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    if (link->peer.max_version && !hutch__hello_shares_version(&link->peer))
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "its guest speaks link versions %u to %u, and this hutch speaks %d; "
                           "upgrade hutch",
                           link->peer.min_version, link->peer.max_version, HUTCH_WIRE_VERSION);
    if (wait.loss)
        return hutch__fail(err, HUTCH_ELINK_LOST, "the link ended before its hello: %s", wait.loss);
    if (!wait.link_frames)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "its guest did not say hello in time; stop the sandbox, or raise "
                           "HUTCH_ENGINE_TIMEOUT");
    return 0;
}

int hutch__link_open(struct hutch__link **out, struct hutch__transport *transport,
                     uint64_t timeout_ms, const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_AUTO_CHILD(relay);
    relay = hutch__child_take(&transport->relay);
    HUTCH_AUTO(hutch__link) link = malloc(sizeof(*link));
    if (!link)
        return hutch__fail_memory(err);
    *link = (struct hutch__link){ .references = 1,
                                  .relay = hutch__child_take(&relay),
                                  .recovery_claimed = ATOMIC_FLAG_INIT,
                                  .timeout_ms = timeout_ms,
                                  .read_chunk = SMALL_READ_CHUNK,
                                  .window.size = transport->window };
    link->write_fd = link->relay.in >= 0 ? link->relay.in : link->relay.out;
    pthread_mutex_init(&link->mutex, NULL);
    hutch__hello_write(&link->out, &(struct hutch__hello){ .min_version = HUTCH_WIRE_VERSION,
                                                           .max_version = HUTCH_WIRE_VERSION,
                                                           .stream_window = HUTCH_RECEIVE_WINDOW,
                                                           .link_window = transport->window });
    HUTCH_TRY(await_hello(link, cancel, err));
    *out = HUTCH_TAKE(link);
    return 0;
}

struct hutch__link *hutch__link_share(struct hutch__link *link)
{
    if (link)
        atomic_fetch_add(&link->references, 1);
    return link;
}

void hutch__link_free(struct hutch__link *link)
{
    if (!link || atomic_fetch_sub(&link->references, 1) > 1)
        return;
    hutch__child_end(&link->relay, link->loss ? 0 : RELAY_EXIT_MS);
    hutch__buf_clear(&link->in);
    hutch__buf_clear(&link->out);
    pthread_mutex_destroy(&link->mutex);
    free(link->pause_lock);
    free(link);
}

bool hutch__link_is_alive(struct hutch__link *link)
{
    HOLD_LOCK(link);
    if (!link->reader && !link->loss)
        read_frames(link, link->read_chunk);
    return !link->loss && !link->write_failed;
}

void hutch__link_abort(struct hutch__link *link, const char *why)
{
    HOLD_LOCK(link);
    mark_lost(link, why);
}

uint64_t hutch__link_ping(struct hutch__link *link)
{
    HOLD_LOCK(link);
    hutch__frame_write(&link->out, 0, HUTCH_FRAME_PING, 0, NULL, 0);
    return link->frames_received;
}

bool hutch__link_may_be_stale(struct hutch__link *link)
{
    HOLD_LOCK(link);
    return link->relay.pid && hutch__now_ms() - link->last_read_ms > RECENT_READ_MS;
}

bool hutch__link_claim_recovery(struct hutch__link *link)
{
    return !atomic_flag_test_and_set(&link->recovery_claimed);
}

const struct hutch__hello *hutch__link_peer(const struct hutch__link *link)
{
    return &link->peer;
}

uint64_t hutch__link_timeout_ms(const struct hutch__link *link)
{
    return link->timeout_ms;
}

int hutch__link_watch_pauses(struct hutch__link *link, const char *path, hutch_error **err)
{
    link->pause_lock = strdup(path);
    return link->pause_lock ? 0 : hutch__fail_memory(err);
}

bool hutch__link_is_paused(const struct hutch__link *link)
{
    HUTCH_AUTO_CLOSE int fd = link->pause_lock ? open(link->pause_lock, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}
