#include "wire/fields.h"

#include <string.h>

const void *hutch__read_bytes(struct hutch__reader *in, size_t size)
{
    if (in->failed || in->left < size) {
        in->failed = true;
        return NULL;
    }
    const char *bytes = in->next;
    in->next += size;
    in->left -= size;
    return bytes;
}

static uint64_t read_integer(struct hutch__reader *in, size_t size)
{
    const unsigned char *bytes = hutch__read_bytes(in, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint8_t hutch__read_u8(struct hutch__reader *in)
{
    return (uint8_t)read_integer(in, 1);
}

uint16_t hutch__read_u16(struct hutch__reader *in)
{
    return (uint16_t)read_integer(in, 2);
}

uint32_t hutch__read_u32(struct hutch__reader *in)
{
    return (uint32_t)read_integer(in, 4);
}

uint64_t hutch__read_u64(struct hutch__reader *in)
{
    return read_integer(in, 8);
}

const char *hutch__read_string(struct hutch__reader *in)
{
    const char *text = in->next;
    const char *end = in->failed || !in->left ? NULL : memchr(text, '\0', in->left);
    if (!end) {
        in->failed = true;
        return "";
    }
    in->next = end + 1;
    in->left -= (size_t)(in->next - text);
    return text;
}

struct hutch__strings hutch__read_strings(struct hutch__reader *in)
{
    struct hutch__strings strings = { .count = hutch__read_u32(in) };
    strings.items = *in;
    for (uint32_t i = 0; i < strings.count && !in->failed; i++)
        hutch__read_string(in);
    return in->failed ? (struct hutch__strings){ 0 } : strings;
}

static void write_integer(struct hutch__buf *out, uint64_t value, size_t size)
{
    unsigned char bytes[8];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(value >> (8 * (size - 1 - i)));
    hutch__buf_append(out, bytes, size);
}

void hutch__write_u8(struct hutch__buf *out, uint8_t value)
{
    write_integer(out, value, 1);
}

void hutch__write_u16(struct hutch__buf *out, uint16_t value)
{
    write_integer(out, value, 2);
}

void hutch__write_u32(struct hutch__buf *out, uint32_t value)
{
    write_integer(out, value, 4);
}

void hutch__write_u64(struct hutch__buf *out, uint64_t value)
{
    write_integer(out, value, 8);
}

void hutch__write_string(struct hutch__buf *out, const char *text)
{
    if (!text)
        text = "";
    hutch__buf_append(out, text, strlen(text) + 1);
}

void hutch__write_strings(struct hutch__buf *out, const char *const *items)
{
    uint32_t count = 0;
    while (items && items[count])
        count++;
    hutch__write_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        hutch__write_string(out, items[i]);
}
