/* The settings in /etc without which the tools of the `host` image do not run.
 *
 * Distributions move a tool's settings from /usr to /etc, and leave links behind. Secrets lie in
 * the same directories, such as Maven's settings.xml, so no such directory is mounted. The files
 * that are known to hold no secret are copied to a layer (layer.h) instead, which is also
 * much faster than mounting each of them. */
#pragma once

#include "base/error.h"
#include "base/process/words.h"

struct hutch__host_settings {
    struct hutch__words paths;
    struct hutch__buf stamps; /* bytes that change whenever one of the files does */
};

/* Lists the files that all of the host's users may read now. The caller clears `out`. */
int hutch__host_settings_find(struct hutch__host_settings *out, hutch_error **err);
void hutch__host_settings_clear(struct hutch__host_settings *settings);
/* Reads one of them. It must be left out if it turns out to hold a login. */
int hutch__host_settings_read(const char *path, struct hutch__buf *out, bool *is_secret,
                              hutch_error **err);
