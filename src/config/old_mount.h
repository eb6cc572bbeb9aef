/* A spec of the option `mounts`, in the part of the grammar that Docker and Apple share. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "base/path.h"

struct hutch__old_mount {
    struct hutch__path source; /* empty for a tmpfs */
    struct hutch__path target; /* tidy */
    bool read_only;
    uint64_t size_bytes; /* 0: the default */
    unsigned mode;
};

int hutch__mount_parse(const char *spec, struct hutch__old_mount *out, hutch_error **err);
json_t *hutch__egress_options(const json_t *options);
