#include "link/exchange.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "link/terminal.h"

enum {
    INPUT_CHUNK = 64 << 10,
    /* One wait lasts at most this long, and no more than that is subtracted from the guest's time
     * to answer. So the guest does not miss its deadline because this process was suspended. */
    SLICE_MS = 1000,
    PING_AFTER_MS = 5000,
    /* This is more than a stream's receive window and a killed command's pipes can hold together,
     * so a guest that sends more after its deadline is not going to finish. */
    LATE_BYTES_MAX = 16 << 20,
    /* Splicing takes several system calls for each frame, so it begins only after this much. */
    SPLICE_AFTER_BYTES = 1 << 20,
};

#define UNLIMITED UINT64_MAX

enum { CANCEL_FD, INPUT_FD, EXTRA_FD };

void hutch__request_clear(struct hutch__request *request)
{
    hutch__buf_clear(&request->parameters);
    hutch__buf_clear(&request->body);
    hutch__buf_clear(&request->answer);
}

void hutch__exchange_clear(struct hutch__exchange *exchange)
{
    hutch__stream_clear(&exchange->stream);
    hutch__buf_clear(&exchange->wait.frames);
    hutch__buf_clear(&exchange->piece);
}

static void expect_answer_within(struct hutch__exchange *exchange, uint64_t ms)
{
    exchange->wait_left_ms = ms;
    exchange->due_at = ms == UNLIMITED ? UNLIMITED : hutch__now_ms() + ms;
}

static int send_open(struct hutch__exchange *exchange, hutch_error **err)
{
    const struct hutch__request *request = exchange->request;
    HUTCH_AUTO_BUF struct hutch__buf open = { 0 };
    hutch__write_u16(&open, (uint16_t)request->kind);
    hutch__write_u32(&open, (uint32_t)request->body.length);
    hutch__buf_append(&open, request->parameters.data, request->parameters.length);
    if (open.failed || request->parameters.failed || request->body.failed)
        return hutch__fail_memory(err);
    hutch__stream_send(&exchange->stream, HUTCH_FRAME_OPEN, &open);
    exchange->opened = true;
    return 0;
}

static void send_terminal_size(struct hutch__exchange *exchange)
{
    hutch_terminal *terminal = exchange->request->terminal;
    HUTCH_AUTO_BUF struct hutch__buf size = { 0 };
    hutch__terminal_size_write(&size, hutch__terminal_take_size(terminal));
    hutch__stream_send(&exchange->stream, HUTCH_FRAME_RESIZE, &size);
    exchange->extra_fd = (struct pollfd){ .fd = hutch__terminal_fd(terminal), .events = POLLIN };
}

static size_t send_data(struct hutch__exchange *exchange, enum hutch__channel channel,
                        const char *bytes, size_t length)
{
    size_t sent = 0;
    while (sent < length) {
        size_t queued =
            hutch__stream_send_data(&exchange->stream, channel, bytes + sent, length - sent);
        if (!queued)
            break;
        sent += queued;
    }
    return sent;
}

static void send_body(struct hutch__exchange *exchange)
{
    const struct hutch__request *request = exchange->request;
    exchange->body_sent += send_data(exchange, HUTCH_CHANNEL_BODY,
                                     hutch__buf_text(&request->body) + exchange->body_sent,
                                     request->body.length - exchange->body_sent);
    exchange->body_done = exchange->body_sent == request->body.length;
    if (exchange->body_done)
        expect_answer_within(exchange,
                             request->limit_ms ? request->limit_ms + request->grace_ms : UNLIMITED);
}

static void send_pending_input(struct hutch__exchange *exchange)
{
    struct hutch__input *input = &exchange->input;
    if (!input->length)
        return;
    size_t sent = send_data(exchange, HUTCH_CHANNEL_INPUT, input->bytes, input->length);
    input->bytes += sent;
    input->length -= sent;
}

static int send_input(struct hutch__exchange *exchange, hutch_error **err)
{
    struct hutch__input *input = &exchange->input;
    struct hutch__buf *piece = &exchange->piece;
    send_pending_input(exchange);
    while (input->produce && !input->length && exchange->accepted) {
        /* A producer may be slow, so the input that it gave before is written first. */
        hutch__stream_flush(&exchange->stream);
        hutch__buf_consume(piece, piece->length);
        HUTCH_TRY(input->produce(exchange->request->context, piece, err));
        if (piece->failed)
            return hutch__fail_memory(err);
        *input = (struct hutch__input){ .bytes = piece->data,
                                        .length = piece->length,
                                        .fd = -1,
                                        .produce = piece->length ? input->produce : NULL };
        send_pending_input(exchange);
    }
    exchange->input_ended =
        !input->length && input->fd < 0 && !input->produce && !input->stays_open;
    if (exchange->input_ended)
        hutch__stream_send(&exchange->stream, HUTCH_FRAME_END, NULL);
    /* `input->fd` is polled only after BEGUN, and only when all earlier input is queued. */
    exchange->wait.fds[INPUT_FD].fd = input->length || !exchange->accepted ? -1 : input->fd;
    return 0;
}

static void send_cancel(struct hutch__exchange *exchange)
{
    uint64_t grace_ms = exchange->request->grace_ms;
    if (!grace_ms)
        grace_ms = hutch__link_timeout_ms(exchange->stream.link);
    exchange->cancelled = true;
    exchange->wait.fds[CANCEL_FD].fd = -1;
    exchange->wait.fds[INPUT_FD].fd = -1;
    exchange->extra_fd.fd = -1;
    /* `on_data` may now drop output, and the pipe must not get what comes after that gap. */
    exchange->wait.splice_fd = 0;
    hutch__stream_send(&exchange->stream, HUTCH_FRAME_CANCEL, NULL);
    expect_answer_within(exchange, HUTCH_MIN(exchange->wait_left_ms, grace_ms));
}

int hutch__exchange_send(struct hutch__exchange *exchange, hutch_error **err)
{
    const struct hutch__request *request = exchange->request;
    if (exchange->cancelled)
        return 0;
    if (!exchange->opened) {
        HUTCH_TRY(hutch__cancel_check(request->cancel, err));
        if (exchange->frames_at_ping && exchange->wait.link_frames <= exchange->frames_at_ping)
            return 0;
        HUTCH_TRY(send_open(exchange, err));
    }
    if (hutch_cancel_triggered(request->cancel) ||
        (request->cancel_at_ms && hutch__now_ms() >= request->cancel_at_ms)) {
        send_cancel(exchange);
        return 0;
    }
    if (!exchange->body_done)
        send_body(exchange);
    if (!exchange->body_done)
        return 0;
    if (request->terminal && (exchange->extra_fd.fd < 0 || exchange->extra_fd.revents))
        send_terminal_size(exchange);
    return exchange->input_ended ? 0 : send_input(exchange, err);
}

static int read_input(struct hutch__exchange *exchange, hutch_error **err)
{
    struct hutch__input *input = &exchange->input;
    char *room = hutch__buf_reserve(&exchange->piece, INPUT_CHUNK);
    if (!room)
        return hutch__fail_memory(err);
    ssize_t got = read(input->fd, room, INPUT_CHUNK);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got < 0)
        return hutch__fail_errno(err, "the call was ended, because its input cannot be read");
    if (got == 0 && input->end_marker && recv(input->end_marker, room, 1, MSG_DONTWAIT) != 1)
        return hutch__fail(err, HUTCH_ECLOSED, "the call was ended, because its input was cut");
    const char *key = input->cancel_key ? memchr(room, input->cancel_key, (size_t)got) : NULL;
    input->bytes = room;
    input->length = (size_t)(key ? key - room : got);
    if (got == 0)
        input->fd = -1;
    if (key) {
        send_pending_input(exchange);
        send_cancel(exchange);
    }
    return 0;
}

int hutch__failure_code(unsigned failure)
{
    static const int codes[] = {
        [HUTCH_FAILURE_UNSUPPORTED] = HUTCH_EUNSUPPORTED,
        [HUTCH_FAILURE_INVALID] = HUTCH_EINVALID,
        [HUTCH_FAILURE_LIMIT] = HUTCH_ELIMIT,
        [HUTCH_FAILURE_NO_SHELL] = HUTCH_ENO_SHELL,
        [HUTCH_FAILURE_STOPPING] = HUTCH_ELINK_LOST,
        [HUTCH_FAILURE_CANCELLED] = HUTCH_ECANCELLED,
        [HUTCH_FAILURE_NOT_FOUND] = HUTCH_ENOT_FOUND,
        [HUTCH_FAILURE_DENIED] = HUTCH_EDENIED,
        [HUTCH_FAILURE_EXISTS] = HUTCH_EEXISTS,
        [HUTCH_FAILURE_NO_SPACE] = HUTCH_ENO_SPACE,
        [HUTCH_FAILURE_CLOSED] = HUTCH_ECLOSED,
        [HUTCH_FAILURE_REFUSED] = HUTCH_EREFUSED,
        [HUTCH_FAILURE_IN_USE] = HUTCH_EIN_USE,
        [HUTCH_FAILURE_SYSTEM] = HUTCH_ESYSTEM,
        [HUTCH_FAILURE_CONFLICT] = HUTCH_ECONFLICT,
    };
    return failure < HUTCH_COUNT(codes) && codes[failure] ? codes[failure] : HUTCH_EENGINE_FAILED;
}

static int fail_from_frame(struct hutch__request *request, struct hutch__reader *in,
                           hutch_error **err)
{
    uint16_t failure = hutch__read_u16(in);
    request->may_repeat = failure == HUTCH_FAILURE_STOPPING;
    const char *why = hutch__read_string(in);
    if (!*why)
        why = "the guest refused, and gave no reason; restart the sandbox";
    hutch_reason reason = hutch__reason_read(in);
    return hutch__fail_because(err, hutch__failure_code(failure), reason, "%.1000s", why);
}

void hutch__exchange_consumed(struct hutch__exchange *exchange, size_t length)
{
    exchange->uncredited_bytes += length;
    if (exchange->uncredited_bytes >= HUTCH_RECEIVE_WINDOW / 4) {
        hutch__stream_grant_credit(&exchange->stream, exchange->uncredited_bytes);
        exchange->uncredited_bytes = 0;
    }
}

static void count_output(struct hutch__exchange *exchange, size_t length)
{
    if (hutch__now_ms() >= exchange->due_at)
        exchange->late_bytes += length;
    bool was_small = exchange->output_bytes < SPLICE_AFTER_BYTES;
    exchange->output_bytes += length;
    if (was_small && exchange->output_bytes >= SPLICE_AFTER_BYTES && !exchange->cancelled)
        exchange->wait.splice_fd = exchange->request->stdout_fd;
}

static void handle_spliced_output(struct hutch__exchange *exchange, size_t length)
{
    count_output(exchange, length);
    exchange->request->spliced_bytes += length;
    hutch__exchange_consumed(exchange, length);
}

static int handle_data(struct hutch__exchange *exchange, const struct hutch__frame *frame,
                       hutch_error **err)
{
    const struct hutch__request *request = exchange->request;
    count_output(exchange, frame->payload.left);
    if (request->on_data)
        HUTCH_TRY(request->on_data(request->context, frame->channel, frame->payload.next,
                                   frame->payload.left, err));
    if (!request->defers_credit)
        hutch__exchange_consumed(exchange, frame->payload.left);
    return 0;
}

/* Returns 1 if the frames held the answer, 0 if they did not, or a negative error code. */
static int handle_frames(struct hutch__exchange *exchange, hutch_error **err)
{
    struct hutch__request *request = exchange->request;
    struct hutch__buf *frames = &exchange->wait.frames;
    struct hutch__reader in = { .next = frames->data, .left = frames->length };
    struct hutch__frame frame;
    while (hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK) {
        if (frame.type == HUTCH_FRAME_FAIL)
            return fail_from_frame(request, &frame.payload, err);
        if (frame.type == HUTCH_FRAME_DONE) {
            hutch__buf_append(&request->answer, frame.payload.next, frame.payload.left);
            return request->answer.failed ? hutch__fail_memory(err) : 1;
        }
        if (frame.type == HUTCH_FRAME_BEGUN)
            exchange->accepted = true;
        if (frame.type == HUTCH_FRAME_END)
            exchange->output_ended = true;
        if (frame.type == HUTCH_FRAME_DATA)
            HUTCH_TRY(handle_data(exchange, &frame, err));
    }
    hutch__buf_consume(frames, frames->length);
    return 0;
}

/* Waits once, and pings a guest that has been silent for a while. Returns a message if the guest
 * has missed its deadline or has not answered the ping, and otherwise NULL. */
static const char *wait_and_check_deadlines(struct hutch__exchange *exchange, uint64_t max_ms)
{
    struct hutch__wait *wait = &exchange->wait;
    struct hutch__link *link = exchange->stream.link;
    uint64_t frames_before = wait->link_frames;
    uint64_t began = hutch__now_ms();
    uint64_t silence_max = hutch__link_timeout_ms(link);
    max_ms = HUTCH_MIN(max_ms, SLICE_MS);
    wait->timeout_ms = (int)HUTCH_MIN(exchange->wait_left_ms, max_ms);
    hutch__stream_wait(&exchange->stream, wait);
    uint64_t waited = hutch__now_ms() - began;
    waited = HUTCH_MIN(waited, (uint64_t)wait->timeout_ms);
    if (wait->link_frames == frames_before && hutch__link_is_paused(link))
        waited = 0;

    if (exchange->wait_left_ms != UNLIMITED)
        exchange->wait_left_ms -= waited;
    bool has_news = wait->frames.length || wait->spliced_bytes;
    if ((!exchange->wait_left_ms && !has_news) || exchange->late_bytes > LATE_BYTES_MAX)
        return "the guest missed its deadline";
    if (wait->link_frames != frames_before) {
        exchange->silent_ms = 0;
        exchange->pinged = false;
        return NULL;
    }
    exchange->silent_ms += waited;
    if (exchange->pinged)
        return exchange->silent_ms >= silence_max ? "the guest stopped answering" : NULL;
    if (exchange->silent_ms >= HUTCH_MIN(silence_max, PING_AFTER_MS)) {
        hutch__link_ping(link);
        exchange->silent_ms = 0;
        exchange->pinged = true;
    }
    return NULL;
}

int hutch__exchange_wait(struct hutch__exchange *exchange, uint64_t max_ms, hutch_error **err)
{
    struct hutch__request *request = exchange->request;
    if (request->cancel_at_ms && exchange->opened && !exchange->cancelled) {
        uint64_t now = hutch__now_ms();
        uint64_t left_ms = request->cancel_at_ms > now ? request->cancel_at_ms - now : 0;
        max_ms = HUTCH_MIN(max_ms, left_ms);
    }
    exchange->wait.fds[EXTRA_FD] = exchange->extra_fd;
    const char *overdue_cause = wait_and_check_deadlines(exchange, max_ms);
    exchange->extra_fd = exchange->wait.fds[EXTRA_FD];
    if (exchange->wait.spliced_bytes)
        handle_spliced_output(exchange, exchange->wait.spliced_bytes);
    int r = handle_frames(exchange, err);
    if (r != 0)
        return r;
    if (exchange->wait.loss) {
        request->may_repeat = !exchange->body_done || !hutch__stream_was_sent(&exchange->stream);
        return hutch__fail(err, HUTCH_ELINK_LOST, "the link was lost (%s)", exchange->wait.loss);
    }
    if (overdue_cause) {
        hutch__link_abort(exchange->stream.link, overdue_cause);
        request->may_repeat = !exchange->body_done;
        return hutch__fail(err, HUTCH_EDEADLINE, "%s", overdue_cause);
    }
    return exchange->wait.fds[INPUT_FD].revents ? read_input(exchange, err) : 0;
}

void hutch__exchange_init(struct hutch__exchange *exchange, struct hutch__link *link,
                          struct hutch__request *request)
{
    request->may_repeat = false;
    hutch__buf_clear(&request->answer);
    *exchange = (struct hutch__exchange){
        .request = request,
        .extra_fd.fd = -1,
        .wait.fds = { [CANCEL_FD] = { .fd = hutch__cancel_fd(request->cancel), .events = POLLIN },
                      [INPUT_FD] = { .fd = -1, .events = POLLIN } },
        .input_ended = !request->input,
    };
    if (request->input)
        exchange->input = *request->input;
    hutch__stream_init(&exchange->stream, link);
    expect_answer_within(exchange, hutch__link_timeout_ms(link));
    /* A request that was sent to a dead guest is not repeated, since the host cannot tell that it
     * never ran. So a link that may be stale is pinged first. Usage and shutdown requests can
     * safely be repeated, so they need no ping. */
    bool is_safe_to_repeat =
        request->kind == HUTCH_REQUEST_USAGE || request->kind == HUTCH_REQUEST_SHUTDOWN;
    if (!is_safe_to_repeat && hutch__link_may_be_stale(link))
        exchange->frames_at_ping = hutch__link_ping(link);
}

int hutch__exchange(struct hutch__link *link, struct hutch__request *request, hutch_error **err)
{
    HUTCH_CLEANUP(hutch__exchange_clear) struct hutch__exchange exchange;
    hutch__exchange_init(&exchange, link, request);
    int r = 0;
    while (r == 0) {
        HUTCH_TRY(hutch__exchange_send(&exchange, err));
        r = hutch__exchange_wait(&exchange, UNLIMITED, err);
    }
    return HUTCH_MIN(r, 0);
}

bool hutch__link_answers(struct hutch__link *link)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_USAGE,
                                                         .limit_ms = hutch__link_timeout_ms(link) };
    return hutch__link_is_alive(link) &&
           (!hutch__link_may_be_stale(link) || hutch__exchange(link, &request, NULL) == 0);
}

int hutch__fail_bad_answer(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the guest's answer makes no sense; stop the sandbox and start it again");
}
