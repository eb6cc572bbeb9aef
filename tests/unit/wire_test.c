/* Tests the encoding and decoding of frames and messages. */
#include "support/test.h"
#include "wire/requests.h"

TEST(frames_survive_any_split)
{
    uint64_t seed = 11;
    const char *noise = random_bytes(seed, 4096);
    for (int round = 0; round < 200; round++) {
        HUTCH_AUTO_BUF struct hutch__buf sent = { 0 };
        size_t lengths[8];
        for (uint32_t i = 0; i < 8; i++) {
            lengths[i] = next_random(&seed) % 300;
            hutch__frame_write(&sent, i << 24, HUTCH_FRAME_DATA, (uint8_t)i, noise + i, lengths[i]);
        }
        struct hutch__reader in = { .next = sent.data };
        uint32_t count = 0;
        for (size_t unsent = sent.length; unsent;) {
            size_t step = 1 + next_random(&seed) % 40;
            step = HUTCH_MIN(step, unsent);
            unsent -= step;
            in.left += step;
            for (struct hutch__frame frame; hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;
                 count++) {
                assert_int_equal(frame.stream, count << 24);
                assert_int_equal(frame.channel, count);
                assert_int_equal(frame.payload.left, lengths[count]);
                assert_memory_equal(frame.payload.next, noise + count, lengths[count]);
            }
        }
        assert_int_equal(count, 8);
    }
}

TEST(oversized_frame_is_malformed_before_its_payload_arrives)
{
    struct hutch__frame frame;
    struct hutch__reader largest = { .next = "\0\4\0\0\0\0\0\1\5\0\0\0",
                                     .left = HUTCH_FRAME_HEADER_SIZE };
    struct hutch__reader too_large = { .next = "\0\4\0\1\0\0\0\1\5\0\0\0",
                                       .left = HUTCH_FRAME_HEADER_SIZE };
    assert_int_equal(hutch__frame_read(&largest, &frame), HUTCH_PARSE_INCOMPLETE);
    assert_int_equal(hutch__frame_read(&too_large, &frame), HUTCH_PARSE_MALFORMED);
}

/* Running guests speak these bytes, so they can never change. */
TEST(hello_keeps_its_bytes_and_skips_new_fields)
{
    static const char bytes[] = "\0\0\0\x28\0\0\0\0\1\0\0\0"
                                "HUTC\0\1\0\2\0\0\0\0\0\0\0\x0e\0\x10\0\0\0\0\x40\0\0\0\0\0\0\0\0\7"
                                "\0\0\0\0\0\0\0\6";
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    hutch__hello_write(&out, &(struct hutch__hello){ .min_version = 1,
                                                     .max_version = 2,
                                                     .request_kinds = 14,
                                                     .stream_window = 1 << 20,
                                                     .link_window = 1 << 14,
                                                     .guest_id = 7,
                                                     .boot_id = 6 });
    assert_int_equal(out.length, sizeof(bytes) - 1);
    assert_memory_equal(out.data, bytes, out.length);

    hutch__buf_append(&out, "new", 3);
    out.data[3] += 3;
    struct hutch__frame frame;
    struct hutch__hello hello;
    assert_int_equal(
        hutch__frame_read(&(struct hutch__reader){ .next = out.data, .left = out.length }, &frame),
        HUTCH_PARSE_OK);
    assert_true(hutch__hello_read(&frame, &hello) && hutch__hello_shares_version(&hello));
    assert_int_equal(hello.link_window, 1 << 14);
}

/* An older host stops reading after the message, so the reason has to come last. */
TEST(failure_keeps_its_bytes_and_ends_with_the_reason)
{
    static const char bytes[] = "\0\0\0\7\0\0\0\2\x0a\0\0\0"
                                "\0\3no\0\0\x0d";
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    hutch__frame_write_fail(&out, 2, HUTCH_FAILURE_INVALID, HUTCH_REASON_BAD_CWD, "no");
    assert_int_equal(out.length, sizeof(bytes) - 1);
    assert_memory_equal(out.data, bytes, out.length);
}

static void assert_strings_within(struct hutch__strings strings, const char *start, size_t length)
{
    for (uint32_t i = 0; i < strings.count; i++) {
        const char *item = hutch__read_string(&strings.items);
        assert_true(item >= start && item + strlen(item) < start + length);
    }
}

TEST(damaged_exec_body_is_refused_or_stays_in_bounds)
{
    HUTCH_AUTO_BUF struct hutch__buf whole = { 0 };
    hutch__exec_body_write(&whole, "/w", "u", (const char *[]){ "a", "", "bc", NULL },
                           (const char *[]){ "K=V", NULL });
    struct hutch__exec_body body;
    for (size_t length = 0; length <= whole.length; length++)
        assert_int_equal(hutch__exec_body_read(
                             &(struct hutch__reader){ .next = whole.data, .left = length }, &body),
                         length == whole.length);
    uint64_t seed = 13;
    for (int round = 0; round < 5000; round++) {
        char *bytes = memcpy(repeated(0, whole.length - 1), whole.data, whole.length);
        for (int flips = 0; flips < 2 && whole.length; flips++) {
            size_t place = next_random(&seed) % whole.length;
            bytes[place] = (char)(next_random(&seed) % 4 * 85);
        }
        if (hutch__exec_body_read(&(struct hutch__reader){ .next = bytes, .left = whole.length },
                                  &body)) {
            assert_strings_within(body.argv, bytes, whole.length);
            assert_strings_within(body.env, bytes, whole.length);
        }
    }
}
