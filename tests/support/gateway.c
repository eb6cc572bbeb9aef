#include "support/gateway.h"

const struct policy *example_policy(void)
{
    static struct policy policy;
    if (policy.document)
        return &policy;
    /* clang-format off */
    json_auto_t *document = json_pack("{s[sssssss] s[s] s[{ss ss ss} {ss ss ss sb}]}",
        "allowHosts", "Example.com", "api.test", "*.wild.test", "ported.test:8443", "10.1.2.0/24:81",
                      "[fd00::1]", "localhost:81",
        "secretHeaders", "X-Own",
        "secrets", "name", "KEY", "placeholder", PLACEHOLDER, "host", "api.test:443",
                   "name", "KEY", "placeholder", PLACEHOLDER, "host", "localhost:81", "plainHttp", 1);
    /* clang-format on */
    if (!policy_read(document, &policy))
        abort();
    return &policy;
}

static bool write_head(const struct reader *request, const struct destination *destination,
                       struct hutch__buf *out, struct refusal *refusal)
{
    json_auto_t *values = json_pack("{s[ss]}", "KEY", "an older value", VALUE);
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    struct swap swap = { .policy = example_policy(),
                         .host = &destination->host,
                         .is_encrypted = destination->is_encrypted,
                         .values = values,
                         .scrubber = &scrubber };
    return request_write_head(request, &swap, out, refusal);
}

bool pass_request(const char *input, size_t length, size_t step, const struct destination *tunnel,
                  struct destination *destination, struct hutch__buf *out, struct refusal *refusal)
{
    AUTO_READER request = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf arrived = { 0 };
    reader_begin_request(&request);
    for (size_t offset = 0; offset < length && !request.is_complete; offset += step) {
        bool had_head = request.has_head;
        hutch__buf_append(&arrived, input + offset, HUTCH_MIN(step, length - offset));
        if (!reader_feed(&request, &arrived, refusal))
            return false;
        if (request.has_head && !had_head) {
            if (!request_find_destination(&request, example_policy(), tunnel, destination, refusal))
                return false;
            if (request.parser.method == HTTP_CONNECT)
                return true;
            if (!write_head(&request, destination, out, refusal))
                return false;
        }
        if (request.has_head)
            request_write_body(&request, out);
    }
    return request.is_complete;
}

bool pass_response(const char *input, size_t length, size_t step, struct hutch__buf *out,
                   struct refusal *refusal)
{
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    scrubber_add(&scrubber, VALUE, PLACEHOLDER);
    HUTCH_CLEANUP(response_clear)
    struct response response = { .scrubber = &scrubber, .client_reads_chunks = true };
    HUTCH_AUTO_BUF struct hutch__buf arrived = { 0 };
    reader_begin_response(&response.reader, false);
    for (size_t offset = 0; offset < length && !response.reader.is_complete; offset += step) {
        hutch__buf_append(&arrived, input + offset, HUTCH_MIN(step, length - offset));
        if (!reader_feed(&response.reader, &arrived, refusal))
            return false;
        response_write(&response, out);
    }
    if (!response.reader.is_complete) {
        reader_end_input(&response.reader);
        response_write(&response, out);
    }
    return response.reader.is_complete;
}
