#include "base/clock.h"
#include "base/json/base64.h"
#include "base/json/json.h"
#include "base/net/unix_socket.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "support/test.h"

static int allocations_left;

static void *limited_malloc(size_t size)
{
    if (allocations_left-- > 0)
        return malloc(size);
    errno = ENOMEM;
    return NULL;
}

TEST(json_that_cannot_be_parsed_for_lack_of_memory_is_not_called_invalid)
{
    static const char document[] = "{\"id\": \"box\", \"options\": {\"dns\": [\"a\", 1]}}";
    int code = HUTCH_ENOMEM;
    int limit = 0;
    for (; code == HUTCH_ENOMEM; limit++) {
        allocations_left = limit;
        json_set_alloc_funcs(limited_malloc, free);
        json_auto_t *value = NULL;
        code = hutch__json_parse_object(document, strlen(document), &value, NULL);
        json_set_alloc_funcs(malloc, free);
    }
    assert_int_equal(code, 0);
    assert_true(limit > 10);
}

TEST(tail_of_a_buffer_is_the_newest_bytes)
{
    uint64_t seed = 3;
    const char *source = random_bytes(seed, 100000);
    for (size_t limit = 1; limit < 5000; limit = limit * 3 + 1) {
        HUTCH_AUTO_BUF struct hutch__buf tail = { 0 };
        for (size_t total = 0; total < 90000;) {
            size_t step = next_random(&seed) % (2 * limit + 2);
            hutch__buf_append_tail(&tail, source + total, step, limit);
            total += step;
            assert_int_equal(tail.length, HUTCH_MIN(total, limit));
            assert_memory_equal(hutch__buf_text(&tail), source + total - tail.length, tail.length);
            assert_true(tail.capacity <= 8 * limit + 256);
        }
    }
}

TEST(any_bytes_become_valid_json_text)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        json_auto_t *value = hutch__json_text(random_bytes(seed, 64), 64);
        assert_non_null(value);
    }
    const char *overlong_and_surrogate = "\xc0\xaf|\xed\xa0\x80|\U0001F600";
    json_auto_t *value = hutch__json_text(overlong_and_surrogate, strlen(overlong_and_surrogate));
    assert_string_equal(json_string_value(value), "\uFFFD\uFFFD|\uFFFD\uFFFD\uFFFD|\U0001F600");
}

TEST(text_keeps_each_valid_character_beside_invalid_bytes)
{
    const char *cases[][2] = {
        { "", "" },
        { "a\xf4\x8f\xbf\xbf\xff", "a\U0010FFFF\uFFFD" },
        { "\xf4\x90\x80\x80z", "\uFFFD\uFFFD\uFFFD\uFFFDz" },
        { "\xf8\x88\x80\x80\x80\u00e9", "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\u00e9" },
        { "\xe2\u20ac\xe2\x82", "\uFFFD\u20ac\uFFFD\uFFFD" },
    };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
        hutch__text_append_utf8(&valid, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(hutch__buf_text(&valid), cases[i][1]);
    }
}

TEST(text_that_cannot_be_checked_for_lack_of_memory_is_not_replaced)
{
    HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
    allocations_left = 0;
    json_set_alloc_funcs(limited_malloc, free);
    hutch__text_append_utf8(&valid, "\xff\u00e9", 3);
    json_set_alloc_funcs(malloc, free);
    assert_true(valid.failed);
}

TEST(socket_may_lie_deeper_than_a_socket_address_reaches)
{
    char *directory = mkdtemp(text("/tmp/hutch-%s-XXXXXX", repeated('d', 200)));
    assert_non_null(directory);
    HUTCH_AUTO_CLOSE int listener = hutch__socket_listen(directory, "control.sock");
    HUTCH_AUTO_CLOSE int client = hutch__socket_connect(directory, "control.sock");
    unlink(text("%s/control.sock", directory));
    assert_int_equal(rmdir(directory), 0);
    assert_true(listener >= 0 && client >= 0);
}

TEST(durations_read_back_as_written)
{
    uint64_t seed = 5;
    uint64_t ms;
    for (int round = 0; round < 1000; round++) {
        uint64_t written = next_random(&seed) % 500 * (round % 2 ? 1000 : 1) * (round % 3 ? 60 : 1);
        HUTCH_AUTO_BUF struct hutch__buf spelled = { 0 };
        hutch__text_append_duration(&spelled, written);
        assert_true(hutch__text_parse_duration(spelled.data, &ms));
        assert_int_equal(ms, written);
    }
    const char *refused[] = { "", "s", "-1", "1d", "1 s", "1e3", "99999999999h", "1.2.3" };
    for (size_t i = 0; i < HUTCH_COUNT(refused); i++)
        assert_false(hutch__text_parse_duration(refused[i], &ms));
}

TEST(engines_times_become_utc)
{
    assert_string_equal(hutch__timestamp_in_utc("2026-08-07T12:00:00Z").text,
                        "2026-08-07T12:00:00.000Z");
    assert_string_equal(hutch__timestamp_in_utc("2026-01-01T01:30:00.123456789+02:00").text,
                        "2025-12-31T23:30:00.123Z");
    assert_string_equal(hutch__timestamp_in_utc("0001-01-01T00:00:00Z").text, "");
    assert_string_equal(hutch__timestamp_in_utc("soon").text, "");
}

TEST(pattern_matches_the_whole_text)
{
    static struct hutch__pattern pattern = { .source = "a|ab+" };
    bool matches;
    assert_ok(hutch__pattern_match(&pattern, "abb", &matches, &error));
    assert_true(matches);
    const regex_t *compiled = pattern.compiled;
    assert_ok(hutch__pattern_match(&pattern, "abc", &matches, &error));
    assert_false(matches);
    assert_ptr_equal(pattern.compiled, compiled);
}

TEST(pattern_that_cannot_be_compiled_is_an_error)
{
    static struct hutch__pattern pattern = { .source = "(" };
    bool matches;
    assert_int_equal(hutch__pattern_match(&pattern, "(", &matches, NULL), HUTCH_ESYSTEM);
}

TEST(tidy_paths_lose_only_empty_and_dot_parts)
{
    const char *cases[][2] = {
        { "/", "/" }, { "//.//", "/" }, { "/a/./b/.", "/a/b" }, { "/.a//..b/../", "/.a/..b/.." }
    };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++)
        assert_string_equal(hutch__path_normalize(cases[i][0], strlen(cases[i][0])).text,
                            cases[i][1]);
}

TEST(base64_reads_back_as_written)
{
    json_auto_t *known = hutch__base64_encode("foob", 4);
    assert_string_equal(json_string_value(known), "Zm9vYg==");
    for (size_t length = 0; length < 50; length++) {
        const char *bytes = random_bytes(length, 50);
        json_auto_t *object = json_pack("{so}", "data", hutch__base64_encode(bytes, length));
        HUTCH_AUTO_BUF struct hutch__buf decoded = { 0 };
        assert_ok(hutch__base64_decode(object, "data", &decoded, &error));
        assert_int_equal(decoded.length, length);
        assert_memory_equal(hutch__buf_text(&decoded), bytes, length);
    }
}
