/* A command's result as JSON, for the library, the servers and the tools alike. This module reads a
 * result through hutch.h alone. Its functions return NULL if memory runs out. */
#pragma once

#include "base/json/members.h"

/* The fields that say how a command ended. */
extern const struct hutch__field hutch__ending_fields[];
/* The same fields without `success`, which the tools for a model leave out. */
extern const struct hutch__field hutch__ending_detail_fields[];
/* Describes the object that hutch__result_with_base64() returns. */
extern const struct hutch__shape hutch__command_result_shape;

/* The first builds an object from hutch__ending_fields, and the second from
 * hutch__ending_detail_fields. Neither includes the output. */
json_t *hutch__result_ending(const hutch_result *result);
json_t *hutch__result_ending_details(const hutch_result *result);
/* Both of these return how the command ended, and its output. In the text form, bytes that are not
 * UTF-8 become U+FFFD. */
json_t *hutch__result_with_text(const hutch_result *result);
json_t *hutch__result_with_base64(const hutch_result *result);
