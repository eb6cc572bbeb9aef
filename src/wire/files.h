/* The messages of file requests. A file request's body is an exec body whose argv is an operation
 * and its operands. The exit code is 0, or a failure that stderr explains. */
#pragma once

#include "wire/requests.h"

enum hutch__entry_kind {
    HUTCH_ENTRY_FILE = 1,
    HUTCH_ENTRY_DIRECTORY,
    HUTCH_ENTRY_LINK,
    HUTCH_ENTRY_OTHER,
};

/* An archive is a run of frames: OPEN with an entry, then a file's DATA or a directory's own
 * entries, then END. A name is one part of a path, so that no entry can name another place. */
struct hutch__entry {
    uint8_t kind;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    int64_t modified_s;
    uint32_t modified_ns;
    const char *name;
    const char *target; /* This is empty unless the entry is a link. */
};

/* Appends a whole OPEN frame. */
void hutch__entry_write(struct hutch__buf *out, const struct hutch__entry *entry);
bool hutch__entry_read(struct hutch__reader *in, struct hutch__entry *entry);
/* Returns whether `name` is a single part of a path, other than "." and "..". */
bool hutch__is_path_component(const char *name);

/* An edit identifies the content that it saw by its 64-bit FNV-1a checksum. The function continues
 * from `checksum`, which is HUTCH_CHECKSUM_START for the first piece. */
#define HUTCH_CHECKSUM_START UINT64_C(0xcbf29ce484222325)
uint64_t hutch__checksum(uint64_t checksum, const char *bytes, size_t length);
