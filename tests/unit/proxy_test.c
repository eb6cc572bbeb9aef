#include <netdb.h>

#include "programs/proxy/policy.h"
#include "programs/proxy/request.h"
#include "support/test.h"

static char *const rules[] = { "Example.com", "*.wild.test", "ported.test:8443",
                               "10.1.2.3:81", "[fd00::1]",   NULL };

TEST(proxy_matches_whole_names_and_their_ports)
{
    static const struct {
        const char *host;
        unsigned port;
        bool is_allowed;
    } cases[] = {
        { "example.com", 80, true },
        { "example.com", 443, true },
        { "example.com", 22 },
        { "www.example.com", 80 },
        { "notexample.com", 80 },
        { "example.com.evil.test", 80 },
        { "a.b.wild.test", 443, true },
        { "wild.test", 443 },
        { "notwild.test", 443 },
        { "ported.test", 8443, true },
        { "ported.test", 443 },
        { "10.1.2.3", 81, true },
        { "10.1.2.3", 80 },
        { "fd00:0::1", 80, true },
        { "fd00::2", 80 },
    };
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++)
        if (policy_allows_host(rules, cases[i].host, cases[i].port) != cases[i].is_allowed)
            fail_msg("%s port %u", cases[i].host, cases[i].port);
}

static bool allows(const char *address, unsigned port)
{
    struct addrinfo *parsed;
    assert_int_equal(
        getaddrinfo(address, NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &parsed), 0);
    bool is_allowed = policy_allows_address(rules, parsed->ai_addr, port);
    freeaddrinfo(parsed);
    return is_allowed;
}

TEST(proxy_takes_only_public_or_listed_addresses)
{
    static const char *const barred[] = {
        "0.0.0.0",    "127.8.0.1",       "10.1.2.3",   "100.127.0.1",     "169.254.1.1",
        "172.31.0.1", "192.168.0.1",     "224.0.0.1",  "255.255.255.255", "::",
        "::1",        "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1",  "2002:a00:1::",
        "fe80::1",    "fd00::2",         "ff02::1"
    };
    for (size_t i = 0; i < HUTCH_COUNT(barred); i++)
        if (allows(barred[i], 80))
            fail_msg("%s", barred[i]);
    assert_true(allows("172.32.0.1", 80) && allows("100.128.0.1", 80) && allows("2a00::1", 80));
    assert_true(allows("10.1.2.3", 81) && allows("fd00::1", 80));
}

static const char *outcome_of(const char *head)
{
    struct request request = { 0 };
    enum request_state state = request_parse(head, strlen(head), &request);
    const char *result = state == REQUEST_COMPLETE
                             ? text("%s %u %s", request.to.host, request.to.port,
                                    hutch__buf_text(&request.for_server))
                         : state == REQUEST_MALFORMED ? "malformed"
                                                      : "incomplete";
    hutch__buf_clear(&request.for_server);
    return result;
}

TEST(proxy_rewrites_a_request_for_the_host_that_it_checked)
{
    assert_string_equal(outcome_of("GET http://A.test.:81?q HTTP/1.1\r\nhost: "
                                   "b\r\nProxy-Authorization: x\r\nAccept: y\r\n\r\nbody"),
                        "a.test 81 GET /?q HTTP/1.1\r\nHost: A.test.:81\r\nConnection: "
                        "close\r\nAccept: y\r\n\r\nbody");
    assert_string_equal(outcome_of("CONNECT [::1]:443 HTTP/1.1\r\n\r\nearly"), "::1 443 early");
    assert_string_equal(outcome_of("CONNECT a:443 HTTP/1.1\r\n"), "incomplete");
    static const char *const wrong[] = { "CONNECT a HTTP/1.1",
                                         "CONNECT a:65536 HTTP/1.1",
                                         "GET / HTTP/1.1",
                                         "GET http://a@b/ HTTP/1.1",
                                         "GET http://a/ HTTP/1.1\r\nHost : b",
                                         "GET http://a/ HTTP/1.1\r\nA: b\nHost: c" };
    for (size_t i = 0; i < HUTCH_COUNT(wrong); i++)
        assert_string_equal(outcome_of(text("%s\r\n\r\n", wrong[i])), "malformed");
}
