/* A tool's arguments as models and their clients really send them. */
#pragma once

#include "base/json/members.h"

/* Parses the JSON text, rewrites each argument whose meaning is plain into the form that `fields`
 * asks for, and checks the result. An unknown argument is still an error, since it may ask for
 * something, such as a dry run, that must not be ignored. */
int hutch__arguments_read(const struct hutch__field *fields, const char *json, size_t length,
                          json_t **out, hutch_error **err);
