/* What hutch keeps in a container's labels besides ownership. Values are JSON with no '=', which
 * Apple refuses. An image can bring labels too, so nothing in them is believed unchecked. */
#pragma once

#include "engine/program/dialect.h"

#define HUTCH_MANIFEST_LABEL "hutch.manifest"
#define HUTCH_GUEST_LABEL "hutch.guest-mounted"
/* Random, so that a failed `run` can tell its own container from a rival's. */
#define HUTCH_ATTEMPT_LABEL "hutch.attempt"
/* Equals the id's label where that holds the id encoded. */
#define HUTCH_EXACT_ID_LABEL "hutch.id"

json_t *hutch__label_encode(const json_t *value);
/* Makes the container that a sighting describes. */
int hutch__container_from(const struct hutch__inspect_result *sighting,
                          struct hutch__container *out, hutch_error **err);
