#include "wire/files.h"

#include <string.h>

enum {
    FIXED_SIZE = 33, /* The fields before the two strings take this many bytes. */
    NAME_LENGTH_MAX = 255,
    SECOND_NS = 1000000000,
};

void hutch__entry_write(struct hutch__buf *out, const struct hutch__entry *entry)
{
    /* Archives and directory listings reuse the link's frame format. In them, an OPEN frame begins
     * an entry instead of a stream. */
    hutch__frame_write_header(out, 0, HUTCH_FRAME_OPEN, 0,
                              FIXED_SIZE + strlen(entry->name) + 1 + strlen(entry->target) + 1);
    hutch__write_u8(out, entry->kind);
    hutch__write_u32(out, entry->mode);
    hutch__write_u32(out, entry->uid);
    hutch__write_u32(out, entry->gid);
    hutch__write_u64(out, entry->size);
    hutch__write_u64(out, (uint64_t)entry->modified_s);
    hutch__write_u32(out, entry->modified_ns);
    hutch__write_string(out, entry->name);
    hutch__write_string(out, entry->target);
}

bool hutch__entry_read(struct hutch__reader *in, struct hutch__entry *entry)
{
    entry->kind = hutch__read_u8(in);
    entry->mode = hutch__read_u32(in);
    entry->uid = hutch__read_u32(in);
    entry->gid = hutch__read_u32(in);
    entry->size = hutch__read_u64(in);
    entry->modified_s = (int64_t)hutch__read_u64(in);
    entry->modified_ns = hutch__read_u32(in);
    entry->name = hutch__read_string(in);
    entry->target = hutch__read_string(in);
    if (!entry->kind || entry->kind > HUTCH_ENTRY_OTHER)
        entry->kind = HUTCH_ENTRY_OTHER;
    return !in->failed && entry->modified_ns < SECOND_NS;
}

bool hutch__is_path_component(const char *name)
{
    return *name && strlen(name) <= NAME_LENGTH_MAX && !strchr(name, '/') &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

bool hutch__is_path_below(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");
        bool is_empty_or_dots = length <= 2 && strspn(path, ".") == length;
        if (is_empty_or_dots)
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

uint64_t hutch__checksum(uint64_t checksum, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        checksum = (checksum ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return checksum;
}
