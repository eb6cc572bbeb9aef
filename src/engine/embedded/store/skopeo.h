/* Running skopeo, which reads images from registries and from local files, and verifies them.
 *
 * A transient failure of a registry is retried, and a failure whose cause is known gets its remedy
 * (see engine/pull_failure.h). Each function reports its progress to the call. */
#pragma once

#include "engine/engine.h"

/* The names of the OCI layouts that these functions write, and the tag of the image in each. */
#define HUTCH_DOWNLOADED_LAYOUT "layout"
#define HUTCH_GZIP_LAYOUT "gzip-layout"
#define HUTCH_LAYOUT_TAG ":image"

/* Gives the manifest, or the index, that a registry has for `reference`. */
int hutch__skopeo_read_manifest(const struct hutch__call *call, const char *reference,
                                struct hutch__buf *out, hutch_error **err);
/* Gives the image's config for the call's platform, in the format in which its source has it. */
int hutch__skopeo_read_config(const struct hutch__call *call, const char *reference,
                              const char *directory, struct hutch__buf *out, hutch_error **err);
/* Copies the image to HUTCH_DOWNLOADED_LAYOUT in `directory`, and gives the size of the copy. */
int hutch__skopeo_download(const struct hutch__call *call, const char *reference,
                           const char *directory, uint64_t *size_bytes, hutch_error **err);
/* Copies that layout to HUTCH_GZIP_LAYOUT beside it, with each layer compressed by gzip. */
int hutch__skopeo_convert_to_gzip(const struct hutch__call *call, const char *reference,
                                  const char *directory, hutch_error **err);
