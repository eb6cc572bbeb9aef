#include "workspace/files/read/image.h"

#include <string.h>

struct bytes {
    const unsigned char *data;
    size_t length;
};

/* Beyond the end, every byte reads as 0. */
static uint32_t byte_at(struct bytes in, size_t offset)
{
    return offset < in.length ? in.data[offset] : 0;
}

static uint32_t big_endian(struct bytes in, size_t offset, size_t count)
{
    uint32_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = value << 8 | byte_at(in, offset + i);
    return value;
}

static uint32_t little_endian(struct bytes in, size_t offset, size_t count)
{
    uint32_t value = 0;
    for (size_t i = count; i > 0; i--)
        value = value << 8 | byte_at(in, offset + i - 1);
    return value;
}

static bool has_tag(struct bytes in, size_t offset, const char *tag)
{
    return offset + strlen(tag) <= in.length && memcmp(in.data + offset, tag, strlen(tag)) == 0;
}

/* A chunk is its length, its type, its data and a checksum. */
static void inspect_png(struct bytes in, struct hutch__image *out)
{
    enum { FIRST_CHUNK = 8, CHUNK_OVERHEAD = 12 };
    if (!has_tag(in, FIRST_CHUNK + 4, "IHDR"))
        return;
    out->width = big_endian(in, FIRST_CHUNK + 8, 4);
    out->height = big_endian(in, FIRST_CHUNK + 12, 4);
    bool has_data = false;
    for (size_t offset = FIRST_CHUNK; offset + CHUNK_OVERHEAD <= in.length;) {
        size_t length = big_endian(in, offset, 4);
        if (length > in.length - offset - CHUNK_OVERHEAD)
            return;
        if (has_tag(in, offset + 4, "IEND")) {
            out->is_complete = has_data;
            return;
        }
        has_data = has_data || (length && has_tag(in, offset + 4, "IDAT"));
        offset += length + CHUNK_OVERHEAD;
    }
}

/* A segment is 0xff, a marker and a length. Going by the lengths passes over a thumbnail, which has
 * a size and an end of its own. */
static void inspect_jpeg(struct bytes in, struct hutch__image *out)
{
    enum { START_OF_SCAN = 0xda };
    size_t offset = 2;
    while (byte_at(in, offset) == 0xff) {
        uint32_t marker = byte_at(in, offset + 1);
        if (marker == 0xff) {
            offset++;
            continue;
        }
        /* These start a frame, but for three in the range that define tables or are reserved. */
        if (marker >= 0xc0 && marker <= 0xcf && marker != 0xc4 && marker != 0xc8 &&
            marker != 0xcc) {
            out->height = big_endian(in, offset + 5, 2);
            out->width = big_endian(in, offset + 7, 2);
        }
        offset += 2 + big_endian(in, offset + 2, 2);
        if (marker == START_OF_SCAN) {
            out->is_complete =
                offset < in.length && memmem(in.data + offset, in.length - offset, "\xff\xd9", 2);
            return;
        }
    }
}

static size_t gif_palette_length(uint32_t flags)
{
    return flags & 0x80 ? (size_t)3 << ((flags & 7) + 1) : 0;
}

/* After the header come extensions and frames, each with its data in pieces, and then a ';'. */
static void inspect_gif(struct bytes in, struct hutch__image *out)
{
    out->width = little_endian(in, 6, 2);
    out->height = little_endian(in, 8, 2);
    size_t offset = 13 + gif_palette_length(byte_at(in, 10));
    bool has_frame = false;
    for (;;) {
        uint32_t introducer = byte_at(in, offset);
        if (introducer == '!') {
            offset += 2;
        } else if (introducer == ',') {
            has_frame = true;
            offset += 11 + gif_palette_length(byte_at(in, offset + 9));
        } else {
            out->is_complete = has_frame && introducer == ';';
            return;
        }
        while (byte_at(in, offset))
            offset += 1 + byte_at(in, offset);
        offset++;
    }
}

/* The first chunk has the size, in one of three forms: lossy, lossless or extended. */
static void inspect_webp(struct bytes in, struct hutch__image *out)
{
    if (has_tag(in, 12, "VP8 ") && has_tag(in, 23, "\x9d\x01\x2a")) {
        out->width = little_endian(in, 26, 2) & 0x3fff;
        out->height = little_endian(in, 28, 2) & 0x3fff;
    } else if (has_tag(in, 12, "VP8L") && byte_at(in, 20) == 0x2f) {
        uint32_t bits = little_endian(in, 21, 4);
        out->width = (bits & 0x3fff) + 1;
        out->height = (bits >> 14 & 0x3fff) + 1;
    } else if (has_tag(in, 12, "VP8X")) {
        out->width = little_endian(in, 24, 3) + 1;
        out->height = little_endian(in, 27, 3) + 1;
    }
    uint64_t declared_length = (uint64_t)little_endian(in, 4, 4) + 8;
    out->is_complete = declared_length > 30 && declared_length <= in.length;
}

bool hutch__image_inspect(const char *bytes, size_t length, struct hutch__image *out)
{
    struct bytes in = { (const unsigned char *)bytes, length };
    if (has_tag(in, 0, "\x89PNG\r\n\x1a\n")) {
        *out = (struct hutch__image){ .name = "PNG", .mime_type = "image/png" };
        inspect_png(in, out);
    } else if (has_tag(in, 0, "\xff\xd8\xff")) {
        *out = (struct hutch__image){ .name = "JPEG", .mime_type = "image/jpeg" };
        inspect_jpeg(in, out);
    } else if (has_tag(in, 0, "GIF87a") || has_tag(in, 0, "GIF89a")) {
        *out = (struct hutch__image){ .name = "GIF", .mime_type = "image/gif" };
        inspect_gif(in, out);
    } else if (has_tag(in, 0, "RIFF") && has_tag(in, 8, "WEBP")) {
        *out = (struct hutch__image){ .name = "WebP", .mime_type = "image/webp" };
        inspect_webp(in, out);
    } else {
        return false;
    }
    return true;
}
