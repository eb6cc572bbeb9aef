/* The messages of file requests. A file request's body is a struct hutch__exec_body whose argv is
 * an operation and its operands. The exit code is 0 on success. Otherwise it is an enum
 * hutch__failure, and stderr holds the message. */
#pragma once

#include "wire/requests.h"

/* A path has fewer bytes than this. */
enum { HUTCH_LINUX_PATH_MAX = 4096 };

enum hutch__entry_kind {
    HUTCH_ENTRY_FILE = 1,
    HUTCH_ENTRY_DIRECTORY,
    HUTCH_ENTRY_LINK,
    HUTCH_ENTRY_OTHER,
};

/* An archive is a sequence of frames. Each entry is an OPEN frame with this struct, then a file's
 * DATA frames or a directory's own entries, and then an END frame. `name` is a single path
 * component, so no entry can point outside its directory. */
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
/* Returns whether `path` is one or more such parts, with single slashes between them. */
bool hutch__is_path_below(const char *path);

/* An edit sends the 64-bit FNV-1a checksum of the content that it read, so that the guest can tell
 * whether the file has changed since. To checksum content in pieces, pass HUTCH_CHECKSUM_START with
 * the first piece, and the previous result with each later one. */
#define HUTCH_CHECKSUM_START UINT64_C(0xcbf29ce484222325)
uint64_t hutch__checksum(uint64_t checksum, const char *bytes, size_t length);
