/* The settings in /etc without which the tools of the `host` image do not run.
 *
 * Distributions move a tool's settings from /usr to /etc, and leave links behind. Secrets lie in
 * the same directories, such as Maven's settings.xml, so no such directory is mounted. The files
 * that are known to hold no secret are copied to the container's base layer instead, which is also
 * much faster than mounting each of them. */
#pragma once

#include "base/error.h"

/* Copies those files that are missing from `layer` or have changed on the host, and deletes the
 * copies of those that have gone or become private. The layer must not be mounted. */
int hutch__host_settings_copy(const char *layer, hutch_error **err);
