#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

json_t *hutch__base64_encode(const void *bytes, size_t length)
{
    const unsigned char *in = bytes;
    size_t size = (length + 2) / 3 * 4;
    HUTCH_AUTO_FREE char *text = malloc(size + 1);
    if (!text)
        return NULL;
    for (size_t i = 0; i < length; i += 3) {
        size_t count = HUTCH_MIN(length - i, 3);
        unsigned group = 0;
        for (size_t k = 0; k < 3; k++)
            group = group << 8 | (k < count ? in[i + k] : 0U);
        for (size_t k = 0; k < 4; k++)
            text[i / 3 * 4 + k] = (char)(k <= count ? digits[group >> (18 - 6 * k) & 63] : '=');
    }
    return json_stringn_nocheck(text, size);
}

int hutch__base64_decode(const json_t *object, const char *name, struct hutch__buf *out,
                         hutch_error **err)
{
    const char *text = hutch__json_string_or(object, name, "");
    size_t length = strspn(text, digits);
    size_t padding = (4 - length % 4) % 4;
    if (padding == 3 || strcmp(text + length, &"=="[2 - padding]) != 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' must be base64, with padding and no line breaks", name);
    unsigned char values[128];
    for (size_t i = 0; digits[i]; i++)
        values[(int)digits[i]] = (unsigned char)i;
    char *room = hutch__buf_reserve(out, length * 3 / 4);
    if (!room)
        return hutch__fail_memory(err);
    unsigned group = 0;
    for (size_t i = 0; i < length; i++) {
        group = (group << 6 | values[(int)text[i]]) & 0xffffff;
        if (i % 4)
            *room++ = (char)(group >> (6 - 2 * (i % 4)) & 0xff);
    }
    hutch__buf_commit(out, length * 3 / 4);
    return 0;
}
