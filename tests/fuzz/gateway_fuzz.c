/* What a program in the sandbox, or a server, sends to the gateway. The first byte says which of
 * its parsers gets the rest, and the second in what portions. */
#include "fuzz/fuzz.h"
#include "programs/gateway/http/websocket.h"
#include "programs/gateway/names.h"
#include "support/gateway.h"

static bool holds_value(const char *bytes, size_t length)
{
    return length && memmem(bytes, length, VALUE, strlen(VALUE));
}

/* What the gateway writes must be exactly one message, also to a parser that reads it afresh. */
static void check_request(const char *input, size_t length, size_t step, bool is_in_tunnel)
{
    const struct destination tunnel = { .host = { .name = "api.test", .port = 443 },
                                        .is_encrypted = true };
    struct destination destination;
    struct refusal refusal = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    bool is_whole = pass_request(input, length, step, is_in_tunnel ? &tunnel : NULL, &destination,
                                 &out, &refusal);
    require(!strpbrk(refusal.cause, "\r\n"));
    /* A head grows a little, so one near the limit cannot be read again. */
    if (!is_whole || !out.length || length > 16384)
        return;
    AUTO_READER again = { 0 };
    reader_begin_request(&again);
    require(reader_feed(&again, &out, &refusal) && again.is_complete && !out.length);
    require(reader_count_headers(&again, "Host") == 1);
    if (holds_value(again.headers.data, again.headers.length) && !holds_value(input, length))
        require(strcmp(destination.host.name, "api.test") == 0
                    ? destination.is_encrypted && destination.host.port == 443
                    : hutch__host_is_loopback(&destination.host) && destination.host.port == 81);
}

static void check_response(const char *input, size_t length, size_t step)
{
    struct refusal refusal = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    if (!pass_response(input, length, step, &out, &refusal) || length > 16384)
        return;
    AUTO_READER again = { 0 };
    reader_begin_response(&again, false);
    require(reader_feed(&again, &out, &refusal) && again.is_complete && !out.length);
    require(!holds_value(again.headers.data, again.headers.length));
    require(!holds_value(again.body.data, again.body.length));
}

static void check_websocket(const char *input, size_t length, size_t step)
{
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    scrubber_add(&scrubber, VALUE, PLACEHOLDER);
    struct websocket socket = { .scrubber = &scrubber };
    HUTCH_AUTO_BUF struct hutch__buf in = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    for (size_t offset = 0; offset < length; offset += step) {
        hutch__buf_append(&in, input + offset, HUTCH_MIN(step, length - offset));
        if (!websocket_scrub(&socket, &in, &out))
            break;
    }
    /* Only whole frames come out. */
    HUTCH_CLEANUP(scrubber_clear) struct scrubber no_rules = { 0 };
    struct websocket reader = { .scrubber = &no_rules };
    require(websocket_scrub(&reader, &out, &in) && !reader.is_in_frame && !out.length);
}

static void check_query(const uint8_t *input, size_t length)
{
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    struct hutch__host refused = { 0 };
    names_answer(example_policy(), input, length, &answer, &refused);
    require(!answer.length || (answer.length >= 12 && memcmp(answer.data, input, 2) == 0));
    require(strspn(refused.name, "abcdefghijklmnopqrstuvwxyz0123456789._-:") ==
            strlen(refused.name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    const char *input = (const char *)data + 2;
    size_t length = size - 2;
    size_t step = data[1] ? data[1] : size;
    if (data[0] == 'p' || data[0] == 't')
        check_request(input, length, step, data[0] == 't');
    else if (data[0] == 'r')
        check_response(input, length, step);
    else if (data[0] == 'w')
        check_websocket(input, length, step);
    else
        check_query(data + 2, length);
    return 0;
}
