/* Writing an image as a tar file that an engine's `image load` takes. */
#pragma once

#include "base/json/json.h"

/* In both functions, `oci_image` has the members that `read_oci_image` of dialect.h gives, and the
 * archive is written to `fd`. */

/* The image has the layers that `layer_ids` names, which the engine must have already. With
 * `has_layer_files`, the archive has an empty file for each. */
int hutch__image_archive_of_stored_layers(int fd, const char *name, const json_t *oci_image,
                                          json_t *layer_ids, bool has_layer_files,
                                          hutch_error **err);
/* The image has one layer, which is the tar file at `layer_path`. */
int hutch__image_archive_of_one_layer(int fd, const char *name, const json_t *oci_image,
                                      const char *layer_path, uint64_t *layer_bytes,
                                      hutch_error **err);
