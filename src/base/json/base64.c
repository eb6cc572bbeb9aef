#include "base/json/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *hutch__base64_encode(const void *bytes, size_t length)
{
    const unsigned char *in = bytes;
    size_t size = (length + 2) / 3 * 4;
    HUTCH_AUTO_FREE char *text = malloc(size + 1);
    if (!text)
        return NULL;
    char *next = text;
    /* Each group of three bytes becomes four digits of six bits. */
    for (size_t i = 0; i < length; i += 3) {
        bool has_second = i + 1 < length;
        bool has_third = i + 2 < length;
        unsigned group = (unsigned)in[i] << 16;
        if (has_second)
            group |= (unsigned)in[i + 1] << 8;
        if (has_third)
            group |= in[i + 2];
        *next++ = digits[group >> 18];
        *next++ = digits[(group >> 12) & 63];
        *next++ = (char)(has_second ? digits[(group >> 6) & 63] : '=');
        *next++ = (char)(has_third ? digits[group & 63] : '=');
    }
    return json_stringn_nocheck(text, size);
}

int hutch__base64_decode(const json_t *object, const char *name, struct hutch__buf *out,
                         hutch_error **err)
{
    /* The padding that is required, indexed by the number of digits in the last, incomplete group.
     * A group of one digit is never valid. */
    static const char *const paddings[] = { "", NULL, "==", "=" };
    const char *text = hutch__json_string_or(object, name, "");
    size_t length = strspn(text, digits);
    const char *padding = paddings[length % 4];
    if (!padding || strcmp(text + length, padding) != 0)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "'%s' must be base64, with padding and no line breaks", name);
    unsigned char values[128];
    for (size_t i = 0; digits[i]; i++)
        values[(int)digits[i]] = (unsigned char)i;
    char *room = hutch__buf_reserve(out, length * 3 / 4);
    if (!room)
        return hutch__fail_memory(err);
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < length; i++) {
        bits = (bits << 6 | values[(int)text[i]]) & 0xffff;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            *room++ = (char)((bits >> bit_count) & 0xff);
        }
    }
    hutch__buf_commit(out, length * 3 / 4);
    return 0;
}
