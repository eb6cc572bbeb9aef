#include "sandbox/exchange.h"

#include "base/cancel.h"
#include "base/clock.h"

enum {
    INPUT_CHUNK = 64 << 10,
    /* The most that one wait counts, so that a suspended caller does not blame the guest. */
    SLICE_MS = 1000,
    PING_AFTER_MS = 5000,
    /* More than the window and the command's pipes can hold when it is killed. */
    LATE_BYTES_MAX = 16 << 20,
};

#define UNLIMITED UINT64_MAX

enum { CANCEL_FD, INPUT_FD };

struct exchange {
    struct hutch__request *request;
    struct hutch__stream stream;
    struct hutch__wait wait;
    uint64_t
        frames_at_ping; /* the body waits for a later frame, so that a dead link gets no command */
    size_t body_sent;
    struct hutch__input input; /* what is left of it */
    struct hutch__buf chunk;   /* holds input.bytes once they come from the descriptor */
    bool input_ended;
    bool body_done;
    bool accepted;
    bool cancelled;
    size_t ungranted;
    /* Only time spent waiting counts against the guest: a slow callback delays its answer too. */
    uint64_t patience_ms;
    uint64_t due_at;
    uint64_t late_bytes;
    uint64_t silent_ms;
    bool pinged;
};

void hutch__request_clear(struct hutch__request *request)
{
    hutch__buf_clear(&request->parameters);
    hutch__buf_clear(&request->body);
    hutch__buf_clear(&request->answer);
}

static void exchange_clear(struct exchange *exchange)
{
    hutch__stream_clear(&exchange->stream);
    hutch__buf_clear(&exchange->wait.frames);
    hutch__buf_clear(&exchange->chunk);
}

static void expect_answer_within(struct exchange *exchange, uint64_t ms)
{
    exchange->patience_ms = ms;
    exchange->due_at = ms == UNLIMITED ? UNLIMITED : hutch__now_ms() + ms;
}

static size_t send_data(struct exchange *exchange, enum hutch__channel channel, const char *bytes,
                        size_t length)
{
    size_t sent = 0;
    for (size_t step = 1; step && sent < length; sent += step)
        step = hutch__stream_send_data(&exchange->stream, channel, bytes + sent, length - sent);
    return sent;
}

static void send_body(struct exchange *exchange)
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

static void send_input(struct exchange *exchange)
{
    struct hutch__input *input = &exchange->input;
    if (input->length) {
        size_t sent = send_data(exchange, HUTCH_CHANNEL_INPUT, input->bytes, input->length);
        input->bytes += sent;
        input->length -= sent;
    }
    exchange->input_ended = !input->length && input->fd < 0;
    if (exchange->input_ended)
        hutch__stream_send(&exchange->stream, HUTCH_FRAME_END, NULL);
    /* What is read from a descriptor could not be sent again with a repeated request. */
    exchange->wait.fds[INPUT_FD].fd = input->length || !exchange->accepted ? -1 : input->fd;
}

static void send_what_fits(struct exchange *exchange)
{
    const struct hutch__request *request = exchange->request;
    if (!exchange->cancelled && hutch_cancel_triggered(request->cancel)) {
        exchange->cancelled = true;
        exchange->wait.fds[CANCEL_FD].fd = exchange->wait.fds[INPUT_FD].fd = -1;
        hutch__stream_send(&exchange->stream, HUTCH_FRAME_CANCEL, NULL);
        expect_answer_within(exchange, HUTCH_MIN(exchange->patience_ms, request->grace_ms));
    }
    bool confirmed =
        !exchange->frames_at_ping || exchange->wait.link_frames > exchange->frames_at_ping;
    if (!exchange->cancelled && !exchange->body_done && confirmed)
        send_body(exchange);
    if (!exchange->cancelled && exchange->body_done && !exchange->input_ended)
        send_input(exchange);
}

static int read_input(struct exchange *exchange, hutch_error **err)
{
    struct hutch__input *input = &exchange->input;
    char *room = hutch__buf_reserve(&exchange->chunk, INPUT_CHUNK);
    if (!room)
        return hutch__fail_memory(err);
    ssize_t got = read(input->fd, room, INPUT_CHUNK);
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        return hutch__fail_errno(err, "the command was ended, because its input cannot be read");
    if (got >= 0)
        *input = (struct hutch__input){ room, (size_t)got, got ? input->fd : -1 };
    return 0;
}

static int fail_as_told(struct hutch__request *request, struct hutch__reader *in, hutch_error **err)
{
    static const int codes[] = {
        [HUTCH_FAILURE_UNSUPPORTED] = HUTCH_EUNSUPPORTED,
        [HUTCH_FAILURE_INVALID] = HUTCH_EINVALID,
        [HUTCH_FAILURE_LIMIT] = HUTCH_ELIMIT,
        [HUTCH_FAILURE_NO_SHELL] = HUTCH_ENO_SHELL,
        [HUTCH_FAILURE_STOPPING] = HUTCH_ELINK_LOST,
        [HUTCH_FAILURE_CANCELLED] = HUTCH_ECANCELLED,
    };
    uint16_t failure = hutch__read_u16(in);
    request->may_repeat = failure == HUTCH_FAILURE_STOPPING;
    int code =
        failure < HUTCH_COUNT(codes) && codes[failure] ? codes[failure] : HUTCH_EENGINE_FAILED;
    return hutch__fail(err, code, "%.1000s", hutch__read_string(in));
}

static void take_data(struct exchange *exchange, const struct hutch__frame *frame)
{
    const struct hutch__request *request = exchange->request;
    if (hutch__now_ms() >= exchange->due_at)
        exchange->late_bytes += frame->payload.left;
    if (request->on_data)
        request->on_data(request->context, frame->channel, frame->payload.next,
                         frame->payload.left);
    exchange->ungranted += frame->payload.left;
    if (exchange->ungranted >= HUTCH_RECEIVE_WINDOW / 4) {
        hutch__stream_grant(&exchange->stream, exchange->ungranted);
        exchange->ungranted = 0;
    }
}

/* Returns 1 after the answer. */
static int take_frames(struct exchange *exchange, hutch_error **err)
{
    struct hutch__request *request = exchange->request;
    struct hutch__buf *frames = &exchange->wait.frames;
    struct hutch__reader in = { .next = frames->data, .left = frames->length };
    for (struct hutch__frame frame; hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;) {
        if (frame.type == HUTCH_FRAME_FAIL)
            return fail_as_told(request, &frame.payload, err);
        if (frame.type == HUTCH_FRAME_DONE) {
            hutch__buf_append(&request->answer, frame.payload.next, frame.payload.left);
            return request->answer.failed ? hutch__fail_memory(err) : 1;
        }
        if (frame.type == HUTCH_FRAME_BEGUN)
            exchange->accepted = true;
        else
            take_data(exchange, &frame);
    }
    hutch__buf_consume(frames, frames->length);
    return 0;
}

/* Returns why the guest is given up on, or NULL. */
static const char *wait_and_judge(struct exchange *exchange)
{
    struct hutch__wait *wait = &exchange->wait;
    struct hutch__link *link = exchange->stream.link;
    uint64_t frames_before = wait->link_frames;
    uint64_t began = hutch__now_ms();
    uint64_t silence_max = hutch__link_patience_ms(link);
    wait->timeout_ms = (int)HUTCH_MIN(exchange->patience_ms, SLICE_MS);
    hutch__stream_wait(&exchange->stream, wait);
    uint64_t waited = hutch__now_ms() - began;
    waited = HUTCH_MIN(waited, (uint64_t)wait->timeout_ms);

    if (exchange->patience_ms != UNLIMITED)
        exchange->patience_ms -= waited;
    if ((!exchange->patience_ms && !wait->frames.length) || exchange->late_bytes > LATE_BYTES_MAX)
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

static int run(struct exchange *exchange, hutch_error **err)
{
    for (;;) {
        send_what_fits(exchange);
        const char *verdict = wait_and_judge(exchange);
        int r = take_frames(exchange, err);
        if (r != 0)
            return HUTCH_MIN(r, 0);
        if (exchange->wait.loss) {
            exchange->request->may_repeat =
                !exchange->body_done || !hutch__stream_was_sent(&exchange->stream);
            return hutch__fail(err, HUTCH_ELINK_LOST, "the link was lost (%s)",
                               exchange->wait.loss);
        }
        if (verdict) {
            hutch__link_cut(exchange->stream.link, verdict);
            exchange->request->may_repeat = !exchange->body_done;
            return hutch__fail(err, HUTCH_EDEADLINE, "%s", verdict);
        }
        if (exchange->wait.fds[INPUT_FD].revents)
            HUTCH_TRY(read_input(exchange, err));
    }
}

int hutch__exchange(struct hutch__link *link, struct hutch__request *request, hutch_error **err)
{
    request->may_repeat = false;
    hutch__buf_clear(&request->answer);
    HUTCH_TRY(hutch__cancel_check(request->cancel, err));
    HUTCH_AUTO_BUF struct hutch__buf open = { 0 };
    hutch__write_u16(&open, (uint16_t)request->kind);
    hutch__write_u32(&open, (uint32_t)request->body.length);
    hutch__buf_append(&open, request->parameters.data, request->parameters.length);
    if (open.failed || request->parameters.failed || request->body.failed)
        return hutch__fail_memory(err);

    HUTCH_CLEANUP(exchange_clear)
    struct exchange exchange = {
        .request = request,
        .wait.fds = { [CANCEL_FD] = { .fd = hutch__cancel_fd(request->cancel), .events = POLLIN },
                      [INPUT_FD] = { .fd = -1, .events = POLLIN } },
        .input_ended = !request->input,
    };
    if (request->input)
        exchange.input = *request->input;
    hutch__stream_init(&exchange.stream, link);
    expect_answer_within(&exchange, hutch__link_patience_ms(link));
    hutch__stream_send(&exchange.stream, HUTCH_FRAME_OPEN, &open);
    if (request->body.length && hutch__link_is_doubtful(link))
        exchange.frames_at_ping = hutch__link_ping(link);
    return run(&exchange, err);
}

bool hutch__link_answers(struct hutch__link *link)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_USAGE,
                                                         .limit_ms =
                                                             hutch__link_patience_ms(link) };
    return hutch__link_is_alive(link) &&
           (!hutch__link_is_doubtful(link) || hutch__exchange(link, &request, NULL) == 0);
}
