#include "engine/pull_failure.h"

#include <string.h>

#include "base/cancel.h"
#include "base/text.h"

enum { ATTEMPTS_MAX = 4, FIRST_PAUSE_MS = 500 };

/* The first row that matches decides, so a specific cause comes before the general words that may
 * surround it. A message also holds the image's name, which could be "team/unauthorized". So a
 * phrase matches only at the start of a word, and has a space or a colon, which a repository's name
 * cannot have. */
static const struct {
    const char *phrase;
    enum hutch__pull_failure failure;
} phrases[] = {
    { "no space left on device", HUTCH_PULL_DISK_FULL },
    { "disk quota exceeded", HUTCH_PULL_DISK_FULL },

    { "toomanyrequests: ", HUTCH_PULL_RATE_LIMITED },
    { "too many requests", HUTCH_PULL_RATE_LIMITED },
    { "pull rate limit", HUTCH_PULL_RATE_LIMITED },
    { "StatusCode: 429", HUTCH_PULL_RATE_LIMITED },
    { "HTTP 429 ", HUTCH_PULL_RATE_LIMITED },

    { "x509: ", HUTCH_PULL_TLS },
    { "failed to verify certificate", HUTCH_PULL_TLS },
    { "HTTP response to HTTPS client", HUTCH_PULL_TLS },
    { "does not look like a TLS handshake", HUTCH_PULL_TLS },
    { "remote error: tls: ", HUTCH_PULL_TLS },

    { "no such host", HUTCH_PULL_UNREACHABLE },
    { "server misbehaving", HUTCH_PULL_UNREACHABLE },
    { "failure in name resolution", HUTCH_PULL_UNREACHABLE },
    { "nodename nor servname", HUTCH_PULL_UNREACHABLE },
    { "network is unreachable", HUTCH_PULL_UNREACHABLE },
    { "no route to host", HUTCH_PULL_UNREACHABLE },
    { "connection refused", HUTCH_PULL_UNREACHABLE },
    /* Go has then waited for a connection for half a minute, so a retry would only add to that. */
    { "dial tcp", HUTCH_PULL_UNREACHABLE },

    { "internal server error", HUTCH_PULL_TRANSIENT },
    { "bad gateway", HUTCH_PULL_TRANSIENT },
    { "service unavailable", HUTCH_PULL_TRANSIENT },
    { "gateway timeout", HUTCH_PULL_TRANSIENT },
    { "gateway time-out", HUTCH_PULL_TRANSIENT },
    { "unexpected HTTP status: 5", HUTCH_PULL_TRANSIENT },
    { "status code from registry 5", HUTCH_PULL_TRANSIENT },
    { "unexpected EOF", HUTCH_PULL_TRANSIENT },
    { "connection reset", HUTCH_PULL_TRANSIENT },
    { "TLS handshake timeout", HUTCH_PULL_TRANSIENT },
    { "i/o timeout", HUTCH_PULL_TRANSIENT },
    { "stream error: ", HUTCH_PULL_TRANSIENT },
    { "server sent GOAWAY", HUTCH_PULL_TRANSIENT },

    { "pull access denied", HUTCH_PULL_DENIED },
    { "access to the resource is denied", HUTCH_PULL_DENIED },
    { "authentication required", HUTCH_PULL_DENIED },
    { "no basic auth credentials", HUTCH_PULL_DENIED },
    { "invalid username/password", HUTCH_PULL_DENIED },
    { "unauthorized: ", HUTCH_PULL_DENIED },
    { "denied: ", HUTCH_PULL_DENIED },
    { "401 Unauthorized", HUTCH_PULL_DENIED },
    { "403 Forbidden", HUTCH_PULL_DENIED },
    { "403 (Forbidden)", HUTCH_PULL_DENIED },
    { "StatusCode: 403", HUTCH_PULL_DENIED },
    { "HTTP 403 ", HUTCH_PULL_DENIED },

    { "manifest unknown", HUTCH_PULL_NOT_FOUND },
    { "name unknown", HUTCH_PULL_NOT_FOUND },
    { "repository name not known", HUTCH_PULL_NOT_FOUND },
    { "404 Not Found", HUTCH_PULL_NOT_FOUND },
    { "StatusCode: 404", HUTCH_PULL_NOT_FOUND },
    { "HTTP 404 ", HUTCH_PULL_NOT_FOUND },
};

static bool has_phrase(const char *message, const char *phrase)
{
    for (const char *found = strcasestr(message, phrase); found;
         found = strcasestr(found + 1, phrase))
        if (found == message || strchr(" \t\n\"(", found[-1]))
            return true;
    return false;
}

enum hutch__pull_failure hutch__pull_failure_of(const char *message)
{
    /* This is a local file or socket, and no login would help. */
    if (has_phrase(message, "permission denied") && !has_phrase(message, "denied: permission"))
        return HUTCH_PULL_UNKNOWN;
    for (size_t i = 0; i < HUTCH_COUNT(phrases); i++)
        if (has_phrase(message, phrases[i].phrase))
            return phrases[i].failure;
    /* These are Go's words for a connection that was closed before the answer. */
    if (hutch__text_ends_with(message, "\": EOF"))
        return HUTCH_PULL_TRANSIENT;
    /* These are containerd's, and so those of Docker with its image store. */
    if (has_phrase(message, "failed to resolve reference") &&
        hutch__text_ends_with(message, ": not found"))
        return HUTCH_PULL_NOT_FOUND;
    return HUTCH_PULL_UNKNOWN;
}

static void write_remedy(struct hutch__buf *out, enum hutch__pull_failure failure,
                         const char *login_command)
{
    switch (failure) {
    case HUTCH_PULL_RATE_LIMITED:
        hutch__buf_printf(out,
                          "the registry's rate limit was reached, so try again later, or run `%s` "
                          "if an account has a higher limit",
                          login_command);
        break;
    case HUTCH_PULL_TRANSIENT:
        hutch__buf_printf(out, "the registry or the connection to it failed, so try again later");
        break;
    case HUTCH_PULL_NOT_FOUND:
        hutch__buf_printf(out, "the registry has no such image, so check the name and the tag");
        break;
    case HUTCH_PULL_DENIED:
        hutch__buf_printf(out,
                          "the registry refused access, so check the name, and run `%s` if the "
                          "image is private",
                          login_command);
        break;
    case HUTCH_PULL_TLS:
        hutch__buf_printf(out, "no trusted TLS connection could be made, so check that the "
                               "registry serves HTTPS with a certificate that this machine trusts");
        break;
    case HUTCH_PULL_UNREACHABLE:
        hutch__buf_printf(out, "the registry cannot be reached, so check its name, the network "
                               "and the proxy settings");
        break;
    case HUTCH_PULL_DISK_FULL:
        hutch__buf_printf(out, "the disk is full, so free some space");
        break;
    case HUTCH_PULL_UNKNOWN:
        break;
    }
}

static enum hutch__pull_failure failure_of_error(int code, const hutch_error *error)
{
    if (code != HUTCH_EENGINE_FAILED && code != HUTCH_EIMAGE)
        return HUTCH_PULL_UNKNOWN;
    return hutch__pull_failure_of(hutch_error_message(error));
}

int hutch__pull_failure_add_remedy(hutch_error **err, int code, const char *login_command)
{
    enum hutch__pull_failure failure = failure_of_error(code, err ? *err : NULL);
    HUTCH_AUTO_BUF struct hutch__buf remedy = { 0 };
    write_remedy(&remedy, failure, login_command);
    if (!err || remedy.length == 0)
        return code;
    hutch_reason reason = hutch_error_reason(*err);
    if (failure == HUTCH_PULL_NOT_FOUND)
        reason = HUTCH_REASON_NO_SUCH_IMAGE;
    return hutch__fail_because(err, code, reason, "%s; %s", hutch_error_message(*err), remedy.data);
}

int hutch__pull_failure_add_local_remedy(hutch_error **err, int code)
{
    if (failure_of_error(code, err ? *err : NULL) != HUTCH_PULL_DISK_FULL)
        return code;
    return hutch__pull_failure_add_remedy(err, code, "");
}

static void report_retry(const struct hutch__call *call, const char *reference, int number)
{
    HUTCH_AUTO_BUF struct hutch__buf step = { 0 };
    hutch__buf_printf(&step, "retrying %s (attempt %d of %d)", reference, number, ATTEMPTS_MAX);
    if (!step.failed)
        hutch__call_progress(call, step.data, 0);
}

int hutch__pull_with_retries(const struct hutch__call *call,
                             const struct hutch__pull_attempt *attempt, hutch_error **err)
{
    int pause_ms = FIRST_PAUSE_MS;
    for (int number = 1;; number++) {
        HUTCH_AUTO(hutch_error) error = NULL;
        int r = attempt->run(attempt->context, &error);
        if (r >= 0)
            return r;
        if (number == ATTEMPTS_MAX || failure_of_error(r, error) != HUTCH_PULL_TRANSIENT) {
            hutch__pull_failure_add_remedy(&error, r, attempt->login_command);
            return hutch__error_copy(err, error);
        }
        report_retry(call, attempt->reference, number + 1);
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, pause_ms, err));
        pause_ms *= 2;
    }
}
