#include "programs/gateway/secrets/swap.h"

#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

#include "base/json/base64.h"

#define BASIC "Basic "

enum { SWAPPED_VALUE_MAX = 64 << 10 };

/* Servers echo other headers, such as User-Agent and Origin, far too readily. */
static bool takes_secrets(const struct policy *policy, const char *name)
{
    static const char *const usual[] = {
        "Authorization", "Api-Key",     "ApiKey",       "Private-Token",  "X-Access-Token",
        "X-Api-Key",     "X-Api-Token", "X-Auth-Token", "X-Goog-Api-Key",
    };
    for (size_t i = 0; i < HUTCH_COUNT(usual); i++)
        if (strcasecmp(name, usual[i]) == 0)
            return true;
    for (size_t i = 0; i < json_array_size(policy->secret_headers); i++)
        if (strcasecmp(name, json_string_value(json_array_get(policy->secret_headers, i))) == 0)
            return true;
    return false;
}

void swap_begin(struct swap *swap)
{
    for (size_t i = 0; i < swap->policy->secret_count; i++) {
        const struct secret *secret = &swap->policy->secrets[i];
        const json_t *history = json_object_get(swap->values, secret->name);
        for (size_t k = 0; secret_is_for(secret, swap->host) && k < json_array_size(history); k++)
            scrubber_add(swap->scrubber, json_string_value(json_array_get(history, k)),
                         secret->placeholder);
    }
}

/* Returns the host's secret whose placeholder comes first in the text, and sets *place. */
static const struct secret *find_placeholder(const struct swap *swap, const char *text,
                                             const char **place)
{
    const struct secret *first = NULL;
    for (size_t i = 0; i < swap->policy->secret_count; i++) {
        const struct secret *secret = &swap->policy->secrets[i];
        if (!secret_is_for(secret, swap->host) ||
            !(swap->is_encrypted || secret->allows_plain_http))
            continue;
        const char *found = strstr(text, secret->placeholder);
        if (found && (!first || found < *place)) {
            first = secret;
            *place = found;
        }
    }
    return first;
}

static bool swap_text(struct swap *swap, const char *text, struct hutch__buf *out,
                      struct refusal *refusal)
{
    size_t limit = out->length + SWAPPED_VALUE_MAX;
    const char *place = NULL;
    for (const struct secret *secret; (secret = find_placeholder(swap, text, &place));) {
        const json_t *history = json_object_get(swap->values, secret->name);
        const char *value =
            json_string_value(json_array_get(history, json_array_size(history) - 1));
        if (!value)
            return refuse(
                refusal, STATUS_FORBIDDEN,
                "the gateway has lost the value of the secret %s, which is never stored; "
                "on the host, set that variable and run `hutch start ID --secret-value %s`",
                secret->name, secret->name);
        hutch__buf_printf(out, "%.*s%s", (int)(place - text), text, value);
        if (out->length > limit)
            return refuse(refusal, STATUS_HEAD_TOO_LARGE,
                          "a header would be over 64 KiB with its secrets; send each one once");
        swap->sent_secret = secret->name;
        text = place + strlen(secret->placeholder);
    }
    hutch__buf_printf(out, "%s", text);
    return true;
}

/* Returns NULL unless the header's value is Basic credentials that hold a placeholder. */
static char *decode_basic(const struct swap *swap, const char *value, const char **encoded)
{
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return NULL;
    *encoded = value + strlen(BASIC) + strspn(value + strlen(BASIC), " ");
    /* Padding decodes to NUL bytes, which end the text. */
    size_t length = strlen(*encoded);
    HUTCH_AUTO_FREE char *decoded = calloc(length + 1, 1);
    const char *place = NULL;
    if (!decoded ||
        EVP_DecodeBlock((unsigned char *)decoded, (const unsigned char *)*encoded, (int)length) <
            0 ||
        !find_placeholder(swap, decoded, &place))
        return NULL;
    return HUTCH_TAKE(decoded);
}

bool swap_header(struct swap *swap, const char *name, const char *value, struct hutch__buf *out,
                 struct refusal *refusal)
{
    if (!takes_secrets(swap->policy, name)) {
        const char *place = NULL;
        if (find_placeholder(swap, value, &place))
            swap->missed_header = name;
        hutch__buf_printf(out, "%s", value);
        return true;
    }
    const char *encoded = NULL;
    HUTCH_AUTO_FREE char *decoded = decode_basic(swap, value, &encoded);
    if (!decoded)
        return swap_text(swap, value, out, refusal);

    HUTCH_AUTO_BUF struct hutch__buf credentials = { 0 };
    if (!swap_text(swap, decoded, &credentials, refusal))
        return false;
    json_auto_t *base64 = hutch__base64_encode(credentials.data, credentials.length);
    const char *swapped = json_string_value(base64);
    if (!swapped || credentials.failed)
        return refuse(refusal, STATUS_BAD_GATEWAY, "the gateway ran out of memory");
    hutch__buf_printf(out, "%.*s%s", (int)(encoded - value), value, swapped);
    scrubber_add(swap->scrubber, swapped, encoded);
    return true;
}
