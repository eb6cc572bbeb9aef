/* Mastra's config hash: the start of the SHA-256 of the container's options, written as
 * JavaScript's JSON.stringify() would with keys sorted. jansson's own output differs in the order
 * of keys, the case of \u escapes and the digits of reals. */
#include <string.h>

#include "base/buf.h"
#include "base/digest.h"
#include "config/config.h"

/* JavaScript sorts by UTF-16 unit, where U+E000 to U+FFFF come after the surrogate pairs. In UTF-8
 * those characters start with 0xee or 0xef, so these two bytes are ranked last. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

static int compare_keys(const void *left, const void *right)
{
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    for (; *a && *a == *b; a++, b++)
        continue;
    return utf16_rank(*a) - utf16_rank(*b);
}

static void write_string(struct hutch__buf *out, const char *text)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    static const char escaped[] = "\"\\bfnrt";
    hutch__buf_append(out, "\"", 1);
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            hutch__buf_printf(out, "\\%c", escaped[found - special]);
        else if ((unsigned char)*text < 0x20)
            hutch__buf_printf(out, "\\u%04x", (unsigned)*text);
        else
            hutch__buf_append(out, text, 1);
    }
    hutch__buf_append(out, "\"", 1);
}

/* A number is written with the fewest digits that read back as the same value. */
static void write_scalar(struct hutch__buf *out, const json_t *value)
{
    for (int digits = 1; digits <= 17; digits++) {
        HUTCH_AUTO_FREE char *text =
            json_dumps(value, JSON_ENCODE_ANY | (size_t)JSON_REAL_PRECISION(digits));
        json_auto_t *read_back = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
        if (text && json_equal(read_back, value)) {
            hutch__buf_append(out, text, strlen(text));
            return;
        }
    }
    out->failed = true;
}

/* NOLINTBEGIN(misc-no-recursion): options nest two levels deep */
static void write_value(struct hutch__buf *out, json_t *value);

static void write_object(struct hutch__buf *out, json_t *object)
{
    size_t count = 0;
    HUTCH_AUTO_FREE const char **keys = calloc(json_object_size(object) + 1, sizeof(*keys));
    if (!keys) {
        out->failed = true;
        return;
    }
    for (void *i = json_object_iter(object); i; i = json_object_iter_next(object, i))
        keys[count++] = json_object_iter_key(i);
    qsort(keys, count, sizeof(*keys), compare_keys);
    hutch__buf_append(out, "{", 1);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            hutch__buf_append(out, ",", 1);
        write_string(out, keys[i]);
        hutch__buf_append(out, ":", 1);
        write_value(out, json_object_get(object, keys[i]));
    }
    hutch__buf_append(out, "}", 1);
}

static void write_value(struct hutch__buf *out, json_t *value)
{
    if (json_is_object(value)) {
        write_object(out, value);
    } else if (json_is_array(value)) {
        hutch__buf_append(out, "[", 1);
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i > 0)
                hutch__buf_append(out, ",", 1);
            write_value(out, json_array_get(value, i));
        }
        hutch__buf_append(out, "]", 1);
    } else if (json_is_string(value)) {
        write_string(out, json_string_value(value));
    } else {
        write_scalar(out, value);
    }
}
/* NOLINTEND(misc-no-recursion) */

int hutch__options_hash(const json_t *options, char out[HUTCH_CONFIG_HASH_SIZE], hutch_error **err)
{
    json_auto_t *hashed = hutch__options_having_trait(options, HUTCH_OPTION_HASHED);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    write_value(&text, hashed);
    if (text.failed)
        return hutch__fail_memory(err);
    memcpy(out, hutch__sha256(text.data, text.length).text, HUTCH_CONFIG_HASH_SIZE - 1);
    out[HUTCH_CONFIG_HASH_SIZE - 1] = '\0';
    return 0;
}

int hutch_config_hash(const hutch_config *config, char out[HUTCH_CONFIG_HASH_SIZE],
                      hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(hutch__config_options(config, &options, err));
    return hutch__options_hash(options, out, err);
}
