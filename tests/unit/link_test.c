/* The library against guests that lie, stall or flood. Each is a script on a socket pair. */
#include <pthread.h>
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
    size_t repeat_from; /* non-zero: the rest of the script is sent for ever */
    int pause_us;
    pthread_t thread;
    bool playing;
    size_t received;
};

static void release_peer(void *argument)
{
    struct peer *peer = argument;
    hutch__link_free(peer->link);
    if (peer->playing)
        pthread_join(peer->thread, NULL);
    close(peer->socket);
    hutch__buf_clear(&peer->script);
    free(peer);
}

/* Short only where a test waits for it to run out. */
static uint64_t patience_ms;

static int greet(struct peer **out, struct hutch__hello hello, uint32_t window)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    hutch__set_nonblocking(ends[0]);
    struct peer *peer = *out = after_test(release_peer, calloc(1, sizeof(*peer)));
    peer->socket = ends[1];
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    if (hello.max_version)
        hutch__hello_write(&bytes, &hello);
    assert_int_equal(hutch__write_all(peer->socket, bytes.data, bytes.length), 0);
    return hutch__link_open(&peer->link,
                            &(struct hutch__transport){ { 0, -1, ends[0], -1 }, window },
                            patience_ms ? patience_ms : 20000, NULL, &error);
}

static void be_patient(__attribute__((unused)) void *unused)
{
    patience_ms = 0;
}

static void be_impatient(void)
{
    patience_ms = 200;
    after_test(be_patient, &patience_ms);
}

static struct peer *greeted(uint32_t window)
{
    struct peer *peer;
    assert_ok(greet(&peer, (struct hutch__hello){ 1, 9, 0, 1 << 18, window }, window));
    return peer;
}

static void *play(void *argument)
{
    struct peer *peer = argument;
    char request[4096];
    size_t from = 0;
    bool open = read(peer->socket, request, sizeof(request)) > 0;
    while (open) {
        size_t length = peer->script.length - from;
        open = send(peer->socket, peer->script.data + from, length, MSG_NOSIGNAL) > 0 &&
               (from = peer->repeat_from);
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

static int ask(struct peer *peer, uint64_t limit_ms)
{
    peer->playing = peer->script.length && pthread_create(&peer->thread, NULL, play, peer) == 0;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_USAGE, .limit_ms = limit_ms, .on_data = count_bytes, .context = peer
    };
    return hutch__exchange(peer->link, &request, &error);
}

static void add(struct peer *peer, uint32_t stream, int type, size_t length)
{
    hutch__frame_write(&peer->script, stream, type, HUTCH_CHANNEL_STDOUT, repeated('x', length),
                       length);
}

TEST(link_explains_a_missing_or_unknown_hello)
{
    be_impatient();
    struct peer *peer;
    assert_fails(greet(&peer, (struct hutch__hello){ 0 }, 0), HUTCH_EDEADLINE, "hello");
    assert_fails(greet(&peer, (struct hutch__hello){ 7, 8, 0, 1 << 18 }, 0), HUTCH_EUNSUPPORTED,
                 "7 to 8");
    assert_fails(greet(&peer, (struct hutch__hello){ 1, 1, 0, 1 << 30 }, 0), HUTCH_ELINK_LOST,
                 "protocol");
}

TEST(link_skips_unknown_frames_and_streams)
{
    struct peer *peer = greeted(0);
    add(peer, FIRST_STREAM, 200, 5);
    add(peer, 0, 200, 5);
    add(peer, 99, HUTCH_FRAME_DATA, 5);
    add(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 3);
    add(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
    add(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 7);
    assert_ok(ask(peer, 0));
    assert_int_equal(peer->received, 3);
}

TEST(link_ends_when_the_guest_breaks_a_bound)
{
    for (int lie = 0; lie < 4; lie++) {
        struct peer *peer = greeted(0);
        if (lie == 0)
            hutch__frame_write_header(&peer->script, FIRST_STREAM, HUTCH_FRAME_DATA, 1, 1U << 31);
        else if (lie == 1)
            add(peer, FIRST_STREAM, HUTCH_FRAME_DATA, 0);
        else
            hutch__frame_write_credit(&peer->script, lie == 2 ? FIRST_STREAM : 0, 1);
        add(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
        assert_fails(ask(peer, 0), HUTCH_ELINK_LOST, "protocol");
    }
}

TEST(link_holds_no_more_than_the_window_for_a_stream_that_is_not_read)
{
    struct peer *peer = greeted(0);
    HUTCH_CLEANUP(hutch__stream_clear) struct hutch__stream unread;
    hutch__stream_init(&unread, peer->link);
    for (int i = 0; i <= HUTCH_RECEIVE_WINDOW / HUTCH_PAYLOAD_MAX; i++)
        add(peer, unread.id, HUTCH_FRAME_DATA, HUTCH_PAYLOAD_MAX);
    assert_fails(ask(peer, 0), HUTCH_ELINK_LOST, "protocol");
}

TEST(link_deadline_holds_against_silence_chatter_and_floods)
{
    be_impatient();
    assert_fails(ask(greeted(0), 0), HUTCH_EDEADLINE, "stopped answering");
    assert_fails(ask(greeted(0), 50), HUTCH_EDEADLINE, "missed its deadline");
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
        struct peer *peer = greeted(0);
        add(peer, 0, HUTCH_FRAME_PONG, 0);
        peer->repeat_from = peer->script.length;
        peer->pause_us = noises[i].pause_us;
        add(peer, noises[i].stream, noises[i].type, noises[i].length);
        assert_fails(ask(peer, 100), HUTCH_EDEADLINE, "missed its deadline");
    }
}

TEST(link_window_bounds_what_a_relay_has_to_hold)
{
    be_impatient();
    struct peer *peer = greeted(1 << 14);
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_EXEC };
    hutch__buf_append(&request.body, repeated('x', 100000), 100000);
    assert_int_equal(hutch__exchange(peer->link, &request, NULL), HUTCH_EDEADLINE);
    assert_in_range(read(peer->socket, repeated(0, 100000), 100000), (1 << 14) - HUTCH_FRAME_CHARGE,
                    1 << 14);
}

TEST(link_makes_the_guests_words_printable)
{
    struct peer *peer = greeted(0);
    hutch__frame_write_fail(&peer->script, FIRST_STREAM, 999, HUTCH_REASON_NONE, "a\n\033[2Jb");
    assert_fails(ask(peer, 0), HUTCH_EENGINE_FAILED, "a\\n\\x1b[2Jb");
}

TEST(link_survives_random_frames)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct peer *peer = greeted(round % 2 ? 1 << 14 : 0);
        for (int i = 0; i < 6; i++) {
            size_t length = next_random(&seed) % 12;
            uint32_t stream = (uint32_t)(next_random(&seed) % 3);
            int type = (int)(next_random(&seed) % 13);
            hutch__frame_write(&peer->script, stream, type, (uint8_t)next_random(&seed),
                               random_bytes(seed, length), length);
        }
        add(peer, FIRST_STREAM, HUTCH_FRAME_DONE, 0);
        int code = ask(peer, 0);
        assert_int_not_equal(code, HUTCH_EDEADLINE);
        if (code < 0)
            assert_fails(code, code, "");
    }
}
