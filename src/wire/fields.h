/* The field types of the link: big-endian integers, strings and lists of strings.
 *
 * A read past the end returns zero and sets the reader's `failed`, so a caller can decode all of a
 * message's fields and check for failure once. Bytes after the last known field are ignored, so a
 * later version can add fields. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

struct hutch__reader {
    const char *next;
    size_t left;
    bool failed;
};

/* A list of strings, which points into the bytes that it was read from. Each hutch__read_string()
 * on `items` gives the next string. */
struct hutch__strings {
    uint32_t count;
    struct hutch__reader items;
};

uint8_t hutch__read_u8(struct hutch__reader *in);
uint16_t hutch__read_u16(struct hutch__reader *in);
uint32_t hutch__read_u32(struct hutch__reader *in);
uint64_t hutch__read_u64(struct hutch__reader *in);
/* The result points into the input, and is NULL after a failure. */
const void *hutch__read_bytes(struct hutch__reader *in, size_t size);
/* The result points into the input, and is "" after a failure. */
const char *hutch__read_string(struct hutch__reader *in);
struct hutch__strings hutch__read_strings(struct hutch__reader *in);

void hutch__write_u8(struct hutch__buf *out, uint8_t value);
void hutch__write_u16(struct hutch__buf *out, uint16_t value);
void hutch__write_u32(struct hutch__buf *out, uint32_t value);
void hutch__write_u64(struct hutch__buf *out, uint64_t value);
/* NULL is written as "". */
void hutch__write_string(struct hutch__buf *out, const char *text);
/* Takes a NULL-terminated array, or NULL. */
void hutch__write_strings(struct hutch__buf *out, const char *const *items);
