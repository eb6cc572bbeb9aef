/* Writes that happen only if the file is as the caller last saw it.
 *
 * Commands take no lock, and one that has opened the file would go on writing to the old one after
 * a rename. So an existing file is checked and written in place, under a lease that keeps every
 * other process out. Where no lease is granted, the write goes ahead only in ways that keep what
 * others append. Otherwise it waits, and is refused in the end. */
#pragma once

#include "archive/draft.h"

struct write_condition {
    enum {
        WRITE_IF_ABSENT,
        WRITE_IF_UNMODIFIED,  /* or absent */
        WRITE_IF_BEGINS_WITH, /* and the draft replaces only that beginning */
    } kind;
    int64_t modified_ms;
    uint64_t length;
    uint64_t checksum;
};

/* False sets the walk's trouble. */
bool conditional_write(struct hutch__draft *draft, const struct write_condition *condition);
/* As renameat() within `directory`, but fails with EEXIST instead of replacing anything. */
bool rename_without_replacing(int directory, const char *from, const char *to);
