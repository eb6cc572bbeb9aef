/* Reading the cause of a failed pull from a program's message. */
#include "engine/pull_failure.h"
#include "support/test.h"

static const struct {
    enum hutch__pull_failure expected;
    const char *message;
} cases[] = {
    { HUTCH_PULL_RATE_LIMITED, "reading manifest 22 in docker.io/library/node: toomanyrequests: "
                               "You have reached your unauthenticated pull rate limit." },
    { HUTCH_PULL_RATE_LIMITED, "fetching blob: too many requests to registry" },
    { HUTCH_PULL_RATE_LIMITED, "HTTP request to https://r.test/v2/a/manifests/1 failed with "
                               "response: 429 Too Many Requests. Reason: Unknown" },
    { HUTCH_PULL_TRANSIENT, "received unexpected HTTP status: 503 Service Unavailable" },
    { HUTCH_PULL_TRANSIENT, "invalid status code from registry 503 (Service Unavailable)" },
    { HUTCH_PULL_TRANSIENT, "writing blob: happened during read: unexpected EOF" },
    { HUTCH_PULL_TRANSIENT, "pinging container registry r.test: Get \"https://r.test/v2/\": EOF" },
    { HUTCH_PULL_TRANSIENT, "Get \"https://r.test/v2/\": net/http: TLS handshake timeout" },
    { HUTCH_PULL_TRANSIENT, "read tcp 192.0.2.1:4->192.0.2.2:443: read: connection reset by peer" },
    { HUTCH_PULL_NOT_FOUND, "manifest for node:0 not found: manifest unknown: manifest unknown" },
    { HUTCH_PULL_NOT_FOUND, "failed to resolve reference \"r.test/a:1\": r.test/a:1: not found" },
    { HUTCH_PULL_NOT_FOUND, "HTTP request to https://r.test/v2/a/manifests/1 failed with response: "
                            "404 Not Found. Reason: Unknown" },
    { HUTCH_PULL_DENIED, "reading manifest 1 in r.test/a: StatusCode: 403, " },
    { HUTCH_PULL_DENIED, "pull access denied for absent, repository does not exist" },
    { HUTCH_PULL_DENIED, "reading manifest 1 in r.test/a: unauthorized: authentication required" },
    { HUTCH_PULL_DENIED, "denied: Permission denied for \"1\" from request \"/v2/a/manifests/1\"" },
    { HUTCH_PULL_TLS, "tls: failed to verify certificate: x509: certificate has expired" },
    { HUTCH_PULL_TLS,
      "Get \"https://r.test/v2/\": http: server gave HTTP response to HTTPS client" },
    { HUTCH_PULL_UNREACHABLE, "dial tcp: lookup r.test on 127.0.0.53:53: no such host" },
    { HUTCH_PULL_UNREACHABLE, "dial tcp 192.0.2.2:443: i/o timeout" },
    { HUTCH_PULL_DISK_FULL, "writing blob: write layout/oci-put-blob1: no space left on device" },
    { HUTCH_PULL_UNKNOWN, "reading JSON file \"/run/containers/1/auth.json\": permission denied" },
    { HUTCH_PULL_UNKNOWN, "mkdir /var/lib/a: permission denied: cannot make the layer" },
    { HUTCH_PULL_UNKNOWN, "writing blob: Digest did not match, expected sha256:429503404" },
    { HUTCH_PULL_UNKNOWN, "" },
    /* A name is not a cause. */
    { HUTCH_PULL_NOT_FOUND, "reading manifest 503 in r.test/toomanyrequests: manifest unknown" },
    { HUTCH_PULL_NOT_FOUND, "reading manifest 1 in r.test/x509: manifest unknown" },
    { HUTCH_PULL_UNKNOWN, "reading manifest 1 in r.test/unauthorized: unsupported media type" },
};

TEST(pull_failure_is_read_from_the_message)
{
    for (size_t i = 0; i < HUTCH_COUNT(cases); i++) {
        enum hutch__pull_failure found = hutch__pull_failure_of(cases[i].message);
        if (found != cases[i].expected)
            fail_msg("'%s' gave %d, not %d", cases[i].message, found, cases[i].expected);
    }
}

TEST(pull_failure_gets_a_remedy_only_if_its_cause_is_known)
{
    HUTCH_AUTO(hutch_error) failure = NULL;
    hutch__error_set(&failure, HUTCH_EIMAGE, 0, "something new");
    hutch__pull_failure_add_remedy(&failure, HUTCH_EIMAGE, "tool login");
    assert_string_equal(hutch_error_message(failure), "something new");

    hutch__error_set(&failure, HUTCH_EIMAGE, 0, "too many requests to registry");
    hutch__pull_failure_add_remedy(&failure, HUTCH_EIMAGE, "tool login");
    assert_non_null(strstr(hutch_error_message(failure), "run `tool login`"));

    hutch__error_set(&failure, HUTCH_EIMAGE, 0, "manifest unknown");
    hutch__pull_failure_add_remedy(&failure, HUTCH_EIMAGE, "tool login");
    assert_int_equal(hutch_error_reason(failure), HUTCH_REASON_NO_SUCH_IMAGE);
}
