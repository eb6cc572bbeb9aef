#pragma once

#include "engine/program/dialect.h"

/* Refuses references that only the embedded engine knows. */
int hutch__cli_check_image(const struct hutch__call *call, const char *reference,
                           hutch_error **err);
/* The element of `image inspect`, after a pull if the image is missing. */
int hutch__cli_ensure_image(const struct hutch__call *call, const char *reference, json_t **out,
                            hutch_error **err);
