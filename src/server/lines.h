/* Cutting stdin into messages. */
#pragma once

#include "base/buf.h"

enum { MESSAGE_MAX = 32 << 20 };

struct lines {
    struct hutch__buf pending;
    size_t searched;
    bool is_oversized; /* of such a line only the two ends are kept */
    void (*take)(const char *line, size_t length, bool is_oversized);
};

/* One read(). False at the end of stdin. */
bool lines_read(struct lines *lines);
