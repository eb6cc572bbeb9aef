#include "programs/gateway/http/websocket.h"
#include "support/gateway.h"
#include "support/test.h"

static struct hutch__host host_of(const char *name)
{
    struct hutch__host host;
    assert_true(hutch__host_parse(name, strlen(name), &host));
    return host;
}

static bool allows_host(const char *name)
{
    struct hutch__host host = host_of(name);
    return policy_allows_host(example_policy(), &host);
}

TEST(gateway_matches_whole_names_and_their_ports)
{
    static const char *const allowed[] = { "example.com:80",    "EXAMPLE.com.:443",
                                           "a.b.wild.test:443", "ported.test:8443",
                                           "10.1.2.3:81",       "[fd00:0::1]:80",
                                           "127.0.0.1:81" };
    static const char *const refused[] = {
        "example.com:22", "www.example.com:80", "notexample.com:80", "example.com.evil.test:80",
        "wild.test:443",  "notwild.test:443",   "ported.test:443",   "10.1.2.3:80",
        "10.1.3.3:81",    "[fd00::2]:80",       "localhost:82"
    };
    for (size_t i = 0; i < HUTCH_COUNT(allowed); i++)
        if (!allows_host(allowed[i]))
            fail_msg("%s", allowed[i]);
    for (size_t i = 0; i < HUTCH_COUNT(refused); i++)
        if (allows_host(refused[i]))
            fail_msg("%s", refused[i]);
}

static bool allows_address(const char *name, const char *address)
{
    struct hutch__host host = host_of(name);
    struct hutch__range range;
    assert_true(hutch__range_parse(address, strlen(address), &range));
    return policy_allows_address(example_policy(), &host, &range);
}

TEST(gateway_dials_only_public_or_listed_addresses)
{
    static const char *const closed[] = {
        "0.0.0.0",    "127.8.0.1",       "10.1.2.3",   "100.127.0.1",     "169.254.1.1",
        "172.31.0.1", "192.168.0.1",     "224.0.0.1",  "255.255.255.255", "::",
        "::1",        "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",  "2002:a00:1::",
        "fe80::1",    "fd00::2",         "ff02::1"
    };
    for (size_t i = 0; i < HUTCH_COUNT(closed); i++)
        if (allows_address("example.com:80", closed[i]))
            fail_msg("%s", closed[i]);
    /* The last is what a VPN with fake addresses gives. */
    static const char *const open[] = { "172.32.0.1", "100.128.0.1", "2a00::1", "fd00::1",
                                        "198.18.3.4" };
    for (size_t i = 0; i < HUTCH_COUNT(open); i++)
        if (!allows_address("example.com:80", open[i]))
            fail_msg("%s", open[i]);
    assert_true(allows_address("example.com:81", "10.1.2.3"));
    assert_false(allows_address("198.18.3.4:80", "198.18.3.4"));
}

/* Returns what the server gets, or the refusal. How the input is cut up must not matter. */
static const char *forwarded(const char *tunnel_host, const char *input)
{
    struct destination tunnel = { .is_encrypted = tunnel_host && strstr(tunnel_host, ":443") };
    if (tunnel_host)
        tunnel.host = host_of(tunnel_host);
    const char *results[2];
    for (size_t i = 0; i < 2; i++) {
        HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
        struct destination destination;
        struct refusal refusal = { 0 };
        pass_request(input, strlen(input), i ? 1 : strlen(input), tunnel_host ? &tunnel : NULL,
                     &destination, &out, &refusal);
        results[i] = refusal.status ? text("%d %s", refusal.status, refusal.cause)
                                    : text("%s", hutch__buf_text(&out));
    }
    if (!strstr(results[0], "chunked"))
        assert_string_equal(results[0], results[1]);
    return results[0];
}

TEST(gateway_rewrites_a_request_for_the_host_that_it_checked)
{
    assert_string_equal(
        forwarded(NULL, "PUT http://A.test.:81?q HTTP/1.1\r\nhost: b\r\nProxy-Authorization: x\r\n"
                        "Content-Length: 4 \r\nEmpty:\r\n\r\nbodyGET"),
        "PUT /?q HTTP/1.1\r\nHost: A.test.:81\r\nContent-Length: 4\r\nEmpty: \r\n\r\nbody");
    assert_string_equal(forwarded("api.test:443",
                                  "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                  "01;x=y\r\na\r\n2\r\nbc\r\n0\r\nSum: 1\r\n\r\n"),
                        "POST / HTTP/1.1\r\nHost: api.test:443\r\nTransfer-Encoding: "
                        "chunked\r\nAccept-Encoding: identity\r\n\r\n"
                        "3\r\nabc\r\n0\r\nSum: 1\r\n\r\n");
}

TEST(gateway_refuses_a_request_that_could_be_read_in_two_ways)
{
    static const char *const for_proxy[] = { "CONNECT a HTTP/1.1", "CONNECT a:65536 HTTP/1.1",
                                             "GET / HTTP/1.1", "GET http://a@b/ HTTP/1.1" };
    for (size_t i = 0; i < HUTCH_COUNT(for_proxy); i++)
        assert_contains(forwarded(NULL, text("%s\r\n\r\n", for_proxy[i])), "400 ");
    static const char *const headers[] = {
        "Host : api.test",
        "Host: api.test\r\nHost: api.test",
        "A: b\nHost: c",
        "A: b\rHost: c",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: +1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: identity",
        "Transfer-Encoding:",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
    };
    for (size_t i = 0; i < HUTCH_COUNT(headers); i++)
        assert_contains(
            forwarded("api.test:443", text("POST / HTTP/1.1\r\n%s\r\n\r\n", headers[i])),
            "400 the request ");
    static const char *const elsewhere[] = { "GET / HTTP/1.1\r\nHost: other.test",
                                             "GET / HTTP/1.1\r\nHost: api.test:444",
                                             "GET https://other.test/ HTTP/1.1\r\nHost: api.test" };
    for (size_t i = 0; i < HUTCH_COUNT(elsewhere); i++)
        assert_contains(forwarded("api.test:443", text("%s\r\n\r\n", elsewhere[i])), "421 ");
    assert_contains(forwarded("api.test:443", "TRACE / HTTP/1.1\r\n\r\n"), "403 TRACE");
    assert_contains(forwarded("api.test:443", text("GET / HTTP/1.1\r\nA: %065536d\r\n\r\n", 0)),
                    "431 ");
}

static bool gets_value(const char *tunnel_host, const char *head)
{
    const char *sent = forwarded(tunnel_host, text("%s\r\n\r\n", head));
    assert_contains(sent, " HTTP/1.1\r\nHost: ");
    return strstr(sent, VALUE);
}

TEST(gateway_swaps_only_in_authentication_headers_for_the_secrets_hosts)
{
    const char *bearer = "GET / HTTP/1.1\r\nauthorization: Bearer " PLACEHOLDER;
    assert_true(gets_value("api.test:443", bearer));
    assert_true(gets_value("127.0.0.1:81", bearer));
    assert_true(gets_value("api.test:443", "GET / HTTP/1.1\r\nx-own: " PLACEHOLDER));
    assert_false(gets_value("example.com:443", bearer));
    assert_false(gets_value("api.test:80", bearer));
    assert_false(gets_value(NULL, "GET http://api.test:443/ HTTP/1.1\r\nX-Api-Key: " PLACEHOLDER));
    assert_false(
        gets_value("api.test:443", "GET /" PLACEHOLDER " HTTP/1.1\r\nUser-Agent: " PLACEHOLDER));
    assert_false(
        gets_value("api.test:443", "PUT / HTTP/1.1\r\nContent-Length: 17\r\n\r\n" PLACEHOLDER));
    /* These are "me:" and the placeholder, and "me:" and the value. */
    assert_contains(
        forwarded("api.test:443",
                  "GET / HTTP/1.1\r\nAuthorization: Basic bWU6aHV0Y2gtc2VjcmV0LTAxMjM=\r\n"
                  "Accept-Encoding: gzip\r\n\r\n"),
        "Basic bWU6czNjcjN0LXZhbHVl\r\nAccept-Encoding: identity\r\n");
}

/* Returns the body that a client reads from the gateway's response. */
static const char *received_body(const char *input, size_t step)
{
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    struct refusal refusal = { 0 };
    assert_true(pass_response(input, strlen(input), step, &out, &refusal));
    assert_null(strstr(out.data, VALUE));
    AUTO_READER client = { 0 };
    reader_begin_response(&client, false);
    assert_true(reader_feed(&client, &out, &refusal) && client.is_complete && !out.length);
    return text("%s", hutch__buf_text(&client.body));
}

TEST(gateway_turns_an_echo_back_wherever_the_reply_is_cut)
{
    static const char *const replies[] = {
        "HTTP/1.1 401 " VALUE "\r\nSeen: " VALUE "\r\nContent-Length: 18\r\n\r\ns3c" VALUE "s3c",
        "HTTP/1.0 200 OK\r\n\r\ns3c" VALUE "s3c",
        "HTTP/1.0 200 OK\nContent-Encoding: UTF-8\n\ns3c" VALUE "s3c",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: "
        "chunked\r\n\r\n9\r\ns3cs3cr3t\r\n9\r\n-values3c\r\n0\r\n"
        "Seen: " VALUE "\r\n\r\n",
    };
    for (size_t i = 0; i < HUTCH_COUNT(replies); i++)
        for (size_t step = 1; step <= strlen(replies[i]); step++)
            assert_string_equal(received_body(replies[i], step), "s3c" PLACEHOLDER "s3c");
}

static size_t length_passed_on(const char *bytes)
{
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    scrubber_add(&scrubber, VALUE, PLACEHOLDER);
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    scrubber_stream(&scrubber, bytes, strlen(bytes), false, &out);
    return out.length;
}

TEST(gateway_holds_back_a_right_guess_as_it_does_a_wrong_one)
{
    assert_int_equal(length_passed_on("guess s3cr"), length_passed_on("guess s3cX"));
    assert_int_equal(length_passed_on("guess s3cr"), length_passed_on("guess XXXX"));
    assert_int_equal(length_passed_on("data: s3cr\n"), 11);
    assert_int_equal(length_passed_on("{\"a\":\"s3cr\"}"), 12);
}

TEST(gateway_turns_an_echo_back_across_websocket_fragments)
{
    static const char sent[] = "\x01\x06s3cr3t\x89\x0c" VALUE "\x80\x07-value!";
    static const char expected[] = "\x01\x00\x89\x11" PLACEHOLDER "\x80\x12" PLACEHOLDER "!";
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    scrubber_add(&scrubber, VALUE, PLACEHOLDER);
    struct websocket socket = { .scrubber = &scrubber };
    HUTCH_AUTO_BUF struct hutch__buf in = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    for (size_t i = 0; i < sizeof(sent) - 1; i++) {
        hutch__buf_append(&in, sent + i, 1);
        assert_true(websocket_scrub(&socket, &in, &out));
    }
    assert_int_equal(out.length, sizeof(expected) - 1);
    assert_memory_equal(out.data, expected, out.length);
}
