/* Tests the host's end of a link against guests that lie, stall or flood. Each guest is a script of
 * frames on a socket pair. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "link/exchange.h"
#include "support/test.h"

/* The hello is waited for on stream 1. */
enum { FIRST_STREAM = 2 };

struct peer {
    int socket;
    struct hutch__link *link;
    struct hutch__buf script;
    size_t repeat_from; /* Unless this is 0, the script repeats from this offset for ever. */
    int pause_us;
    pthread_t thread;
    bool playing;
    size_t received;
};

static void disconnect_peer(struct peer *peer)
{
    hutch__link_free(HUTCH_TAKE(peer->link));
    if (peer->playing)
        pthread_join(peer->thread, NULL);
    peer->playing = false;
    hutch__close(&peer->socket);
}

static void release_peer(void *argument)
{
    struct peer *peer = argument;
    disconnect_peer(peer);
    hutch__buf_clear(&peer->script);
    free(peer);
}

/* This is set only by a test that waits for the timeout to run out. */
static uint64_t short_timeout_ms;

static int open_link(struct peer **out, struct hutch__hello hello, uint32_t window)
{
    int ends[2];
    assert_int_equal(hutch__socket_pair(ends), 0);
    hutch__set_nonblocking(ends[0]);
    struct peer *peer = after_test(release_peer, calloc(1, sizeof(*peer)));
    *out = peer;
    peer->socket = ends[1];
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    if (hello.max_version)
        hutch__hello_write(&bytes, &hello);
    assert_int_equal(hutch__write_all(peer->socket, bytes.data, bytes.length), 0);
    return hutch__link_open(
        &peer->link,
        &(struct hutch__transport){ .relay = { .in = -1, .out = ends[0], .errors = -1 },
                                    .window = window },
        short_timeout_ms ? short_timeout_ms : 20000, NULL, &error);
}

static void restore_timeout(__attribute__((unused)) void *unused)
{
    short_timeout_ms = 0;
}

static void use_short_timeout(void)
{
    short_timeout_ms = 200;
    after_test(restore_timeout, &short_timeout_ms);
}

static struct peer *connected_peer(uint32_t window)
{
    struct peer *peer;
    assert_ok(open_link(
        &peer,
        (struct hutch__hello){
            .min_version = 1, .max_version = 9, .stream_window = 1 << 18, .link_window = window },
        window));
    return peer;
}

static void *play_script(void *argument)
{
    struct peer *peer = argument;
    char request[4096];
    size_t from = 0;
    bool open = read(peer->socket, request, sizeof(request)) > 0;
    while (open) {
        size_t length = peer->script.length - from;
        open = send(peer->socket, peer->script.data + from, length, MSG_NOSIGNAL) > 0 &&
               peer->repeat_from;
        from = peer->repeat_from;
        while (recv(peer->socket, request, sizeof(request), MSG_DONTWAIT) > 0)
            continue;
        usleep((useconds_t)peer->pause_us);
    }
    return NULL;
}

static int count_bytes(void *peer, __attribute__((unused)) enum hutch__channel channel,
                       __attribute__((unused)) const char *bytes, size_t length,
                       __attribute__((unused)) hutch_error **err)
{
    ((struct peer *)peer)->received += length;
    return 0;
}

static int send_request(struct peer *peer, uint64_t limit_ms)
{
    peer->playing =
        peer->script.length && pthread_create(&peer->thread, NULL, play_script, peer) == 0;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_USAGE, .limit_ms = limit_ms, .on_data = count_bytes, .context = peer
    };
    return hutch__exchange(peer->link, &request, &error);
}

static void add_frame(struct peer *peer, uint32_t stream, int type, size_t length)
{
    hutch__frame_write(&peer->script, stream, type, HUTCH_CHANNEL_STDOUT, repeated('x', length),
                       length);
}

TEST(link_explains_a_missing_or_unknown_hello)
{
    use_short_timeout();
    struct peer *peer;
    assert_fails(open_link(&peer, (struct hutch__hello){ 0 }, 0), HUTCH_EDEADLINE, "hello");
    assert_fails(open_link(&peer,
                           (struct hutch__hello){
                               .min_version = 7, .max_version = 8, .stream_window = 1 << 18 },
                           0),
                 HUTCH_EUNSUPPORTED, "7 to 8");
    assert_fails(open_link(&peer,
                           (struct hutch__hello){
                               .min_version = 1, .max_version = 1, .stream_window = 1 << 30 },
                           0),
                 HUTCH_ELINK_LOST, "protocol");
}

TEST(link_skips_unknown_frames_and_streams)
{
    struct peer *peer = connected_peer(0);
    add_frame(peer, FIRST_STREAM, 200, 5);
    add_frame(peer, 0, 200, 5);
    add_frame(peer, 99, HUTCH_FRAME_DATA, 5);
    add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 3);
    add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
    add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 7);
    assert_ok(send_request(peer, 0));
    assert_int_equal(peer->received, 3);
}

TEST(link_ends_when_the_guest_breaks_a_bound)
{
    for (int violation = 0; violation < 4; violation++) {
        struct peer *peer = connected_peer(0);
        if (violation == 0)
            hutch__frame_write_header(&peer->script, FIRST_STREAM, HUTCH_FRAME_DATA, 1, 1U << 31);
        else if (violation == 1)
            add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 0);
        else
            hutch__frame_write_credit(&peer->script, violation == 2 ? FIRST_STREAM : 0, 1);
        add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
        assert_fails(send_request(peer, 0), HUTCH_ELINK_LOST, "protocol");
    }
}

TEST(link_holds_no_more_than_the_window_for_a_stream_that_is_not_read)
{
    struct peer *peer = connected_peer(0);
    HUTCH_CLEANUP(hutch__stream_clear) struct hutch__stream unread;
    hutch__stream_init(&unread, peer->link);
    for (int i = 0; i <= HUTCH_RECEIVE_WINDOW / HUTCH_PAYLOAD_MAX; i++)
        add_frame(peer, unread.id, HUTCH_FRAME_DATA, HUTCH_PAYLOAD_MAX);
    assert_fails(send_request(peer, 0), HUTCH_ELINK_LOST, "protocol");
}

TEST(link_deadline_holds_against_silence_chatter_and_floods)
{
    use_short_timeout();
    assert_fails(send_request(connected_peer(0), 0), HUTCH_EDEADLINE, "stopped answering");
    assert_fails(send_request(connected_peer(0), 50), HUTCH_EDEADLINE, "missed its deadline");
    const struct {
        uint32_t stream;
        int type;
        size_t length;
        int pause_us;
    } noises[] = { { 0, HUTCH_FRAME_PONG, 0, 0 },
                   { FIRST_STREAM, HUTCH_FRAME_DATA, 1, 0 },
                   { FIRST_STREAM, HUTCH_FRAME_DATA, 1, 5000 },
                   { 99, HUTCH_FRAME_DATA, 60000, 0 } };
    for (size_t i = 0; i < HUTCH_COUNT(noises); i++) {
        struct peer *peer = connected_peer(0);
        add_frame(peer, 0, HUTCH_FRAME_PONG, 0);
        peer->repeat_from = peer->script.length;
        peer->pause_us = noises[i].pause_us;
        add_frame(peer, noises[i].stream, noises[i].type, noises[i].length);
        assert_fails(send_request(peer, 100), HUTCH_EDEADLINE, "missed its deadline");
    }
}

#ifdef __linux__
/* A stream whose waits offer a pipe. The test writes the guest's frames between those waits. */
struct splicing {
    struct peer *peer;
    struct hutch__stream stream;
    struct hutch__wait wait;
    int pipe[2];
};

static void release_splicing(void *argument)
{
    struct splicing *splicing = argument;
    hutch__stream_clear(&splicing->stream);
    hutch__link_free(splicing->stream.link);
    hutch__buf_clear(&splicing->wait.frames);
    hutch__close(&splicing->pipe[0]);
    hutch__close(&splicing->pipe[1]);
    free(splicing);
}

static struct splicing *new_splicing(void)
{
    struct peer *peer = connected_peer(0);
    struct splicing *splicing = calloc(1, sizeof(*splicing));
    splicing->peer = peer;
    hutch__stream_init(&splicing->stream, hutch__link_share(peer->link));
    assert_int_equal(hutch__wake_pipe(splicing->pipe), 0);
    splicing->wait = (struct hutch__wait){ .fds = { { .fd = -1 }, { .fd = -1 }, { .fd = -1 } },
                                           .timeout_ms = 20000,
                                           .splice_fd = splicing->pipe[1] };
    return after_test(release_splicing, splicing);
}

/* Sends the first `length` bytes of the script, and waits once. */
static const struct hutch__wait *send_and_wait(struct splicing *splicing, size_t length)
{
    struct peer *peer = splicing->peer;
    assert_int_equal(hutch__write_all(peer->socket, peer->script.data, length), 0);
    hutch__buf_consume(&peer->script, length);
    hutch__buf_clear(&splicing->wait.frames);
    hutch__stream_wait(&splicing->stream, &splicing->wait);
    return &splicing->wait;
}

static void add_output(struct splicing *splicing, enum hutch__channel channel, const char *text)
{
    hutch__frame_write(&splicing->peer->script, FIRST_STREAM, HUTCH_FRAME_DATA, (uint8_t)channel,
                       text, strlen(text));
}

static void assert_pipe_holds(struct splicing *splicing, const char *expected)
{
    char text[64] = "";
    assert_true(read(splicing->pipe[0], text, sizeof(text) - 1) != 0);
    assert_string_equal(text, expected);
}

static void assert_only_frame_holds(const struct hutch__wait *wait, const char *expected)
{
    assert_int_equal(wait->spliced_bytes, 0);
    assert_int_equal(wait->frames.length, HUTCH_FRAME_HEADER_SIZE + strlen(expected));
    assert_string_equal(wait->frames.data + HUTCH_FRAME_HEADER_SIZE, expected);
}

TEST(link_splices_only_its_streams_stdout_even_in_parts)
{
    struct splicing *splicing = new_splicing();
    struct hutch__buf *script = &splicing->peer->script;
    add_frame(splicing->peer, 99, HUTCH_FRAME_DATA, 5);
    add_frame(splicing->peer, FIRST_STREAM, 200, 5);
    add_output(splicing, HUTCH_CHANNEL_STDOUT, "abcde");
    assert_int_equal(send_and_wait(splicing, script->length - 2)->spliced_bytes, 3);
    add_output(splicing, HUTCH_CHANNEL_STDERR, "warning");
    add_output(splicing, HUTCH_CHANNEL_STDOUT, "f");
    assert_int_equal(send_and_wait(splicing, script->length)->spliced_bytes, 2);
    assert_only_frame_holds(send_and_wait(splicing, 0), "warning");
    assert_pipe_holds(splicing, "abcde");
    assert_int_equal(send_and_wait(splicing, 0)->spliced_bytes, 1);
    assert_pipe_holds(splicing, "f");
}

TEST(link_reads_what_a_full_or_closed_pipe_cannot_take)
{
    struct splicing *splicing = new_splicing();
    struct hutch__buf *script = &splicing->peer->script;
    while (write(splicing->pipe[1], repeated('x', 4096), 4096) > 0)
        continue;
    add_output(splicing, HUTCH_CHANNEL_STDOUT, "full");
    assert_only_frame_holds(send_and_wait(splicing, script->length), "full");
    assert_int_equal(splicing->wait.splice_fd, splicing->pipe[1]);

    hutch__close(&splicing->pipe[0]);
    void (*old_handler)(int) = signal(SIGPIPE, SIG_DFL);
    add_output(splicing, HUTCH_CHANNEL_STDOUT, "closed");
    assert_only_frame_holds(send_and_wait(splicing, script->length), "closed");
    signal(SIGPIPE, old_handler);
}

TEST(link_splices_nothing_beyond_the_streams_credit)
{
    struct splicing *splicing = new_splicing();
    struct hutch__buf *script = &splicing->peer->script;
    char chunk[4096];
    for (size_t sent = 0; sent < HUTCH_RECEIVE_WINDOW; sent += sizeof(chunk)) {
        add_frame(splicing->peer, FIRST_STREAM, HUTCH_FRAME_DATA, sizeof(chunk));
        assert_int_equal(send_and_wait(splicing, script->length)->spliced_bytes, sizeof(chunk));
        assert_int_equal(read(splicing->pipe[0], chunk, sizeof(chunk)), sizeof(chunk));
    }
    add_output(splicing, HUTCH_CHANNEL_STDOUT, "more");
    assert_contains(send_and_wait(splicing, script->length)->loss, "protocol");
    assert_pipe_holds(splicing, "");
}
#endif

TEST(link_window_bounds_what_a_relay_has_to_hold)
{
    use_short_timeout();
    struct peer *peer = connected_peer(1 << 14);
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_EXEC };
    hutch__buf_append(&request.body, repeated('x', 100000), 100000);
    assert_int_equal(hutch__exchange(peer->link, &request, NULL), HUTCH_EDEADLINE);
    assert_in_range(read(peer->socket, repeated(0, 100000), 100000), (1 << 14) - HUTCH_FRAME_CHARGE,
                    1 << 14);
}

TEST(link_makes_the_guests_words_printable)
{
    struct peer *peer = connected_peer(0);
    hutch__frame_write_fail(&peer->script, FIRST_STREAM, 999, HUTCH_REASON_NONE, "a\n\033[2Jb");
    assert_fails(send_request(peer, 0), HUTCH_EENGINE_FAILED, "a\\n\\x1b[2Jb");
}

static hutch_reason reason_of_failure(struct peer *peer)
{
    assert_int_equal(send_request(peer, 0), HUTCH_EINVALID);
    hutch_reason reason = hutch_error_reason(error);
    hutch__error_clear(&error);
    return reason;
}

TEST(link_passes_on_only_a_reason_that_a_guest_can_have)
{
    const struct {
        unsigned sent;
        hutch_reason expected;
    } cases[] = { { HUTCH_REASON_BAD_CWD, HUTCH_REASON_BAD_CWD },
                  { HUTCH_REASON_NO_SUCH_SANDBOX, HUTCH_REASON_NONE },
                  { 999, HUTCH_REASON_NONE } };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        struct peer *peer = connected_peer(0);
        hutch__frame_write_fail(&peer->script, FIRST_STREAM, HUTCH_FAILURE_INVALID,
                                (hutch_reason)cases[i].sent, "no");
        assert_int_equal(reason_of_failure(peer), cases[i].expected);
    }
}

TEST(link_accepts_a_failure_without_a_reason_from_an_older_guest)
{
    static const char payload[] = "\0\3no";
    struct peer *peer = connected_peer(0);
    hutch__frame_write(&peer->script, FIRST_STREAM, HUTCH_FRAME_FAIL, 0, payload, sizeof(payload));
    assert_int_equal(reason_of_failure(peer), HUTCH_REASON_NONE);
}

TEST(link_survives_random_frames)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct peer *peer = connected_peer(round % 2 ? 1 << 14 : 0);
        for (int i = 0; i < 6; i++) {
            size_t length = next_random(&seed) % 12;
            uint32_t stream = (uint32_t)(next_random(&seed) % 3);
            int type = (int)(next_random(&seed) % 13);
            hutch__frame_write(&peer->script, stream, type, (uint8_t)next_random(&seed),
                               random_bytes(seed, length), length);
        }
        add_frame(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
        int code = send_request(peer, 0);
        assert_int_not_equal(code, HUTCH_EDEADLINE);
        if (code < 0)
            assert_fails(code, code, "");
        /* All the rounds together would need more than the 256 descriptors that macOS allows. */
        disconnect_peer(peer);
    }
}
