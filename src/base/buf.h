/* A growable byte queue. After a failed allocation, `failed` stays set and appends do nothing, so a
 * run of appends needs only one check at its end. The guest uses this file too, so it depends on
 * nothing but the C library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

struct hutch__buf {
    char *data; /* the first unconsumed byte; a NUL follows the last */
    size_t length;
    size_t consumed; /* how many dropped bytes lie before `data` in the allocation */
    size_t capacity;
    bool failed;
};

/* Returns room for `length` more bytes, or NULL. hutch__buf_commit() then adds what was written. */
char *hutch__buf_reserve(struct hutch__buf *buf, size_t length);
void hutch__buf_commit(struct hutch__buf *buf, size_t length);
void hutch__buf_append(struct hutch__buf *buf, const void *bytes, size_t length);
void hutch__buf_printf(struct hutch__buf *buf, const char *format, ...) HUTCH_PRINTF(2, 3);
/* Drops the first `length` bytes, which the buffer must hold. */
void hutch__buf_consume(struct hutch__buf *buf, size_t length);
/* Appends, then keeps only the newest `limit` bytes. */
void hutch__buf_append_tail(struct hutch__buf *buf, const void *bytes, size_t length, size_t limit);
/* The content as a string. It is never NULL. */
const char *hutch__buf_text(const struct hutch__buf *buf);
/* Returns the content as a string that the caller frees, and leaves the buffer empty. It returns
 * NULL if an allocation has failed. */
char *hutch__buf_take(struct hutch__buf *buf);
void hutch__buf_clear(struct hutch__buf *buf);

#define HUTCH_AUTO_BUF HUTCH_CLEANUP(hutch__buf_clear)
