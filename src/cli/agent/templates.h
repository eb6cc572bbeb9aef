/* The ${name} in the arguments, variables and files of an agent's definition. */
#pragma once

#include "cli/agent/session.h"

/* Gives an object with the value of each name. The sandbox must be running, since it is asked for
 * the placeholder of the key. */
int template_values(const struct session *session, json_t **out, hutch_error **err);
/* Returns the text with each known ${name} replaced, or NULL if memory runs out. Any other stays,
 * since some agents have variables of their own in their settings. With `escapes`, a value is
 * written as it would be between the double quotes of JSON or TOML. */
char *template_fill(const char *text, json_t *values, bool escapes);
